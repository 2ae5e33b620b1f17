//! The axes of queues, cohorts, flavors, policies and the machines behind them.

use serde_json::{Value, json};

use super::{
    Grown,
    objects::{FAST, fast_flavors, job, node, node_pool, one_queue, queue, quota, team, with, with_local_queue},
};
use crate::harness::builders::{self, BASELINE, FAMILY, annotated, flavor, in_namespace, kueue, queued};

/// Adds a Job that needs more CPUs than the queue of this number and its whole cohort have.
fn with_oversized_job(cluster: Grown, queue: usize) -> Grown {
    let witness = with(with(job(0, queue), "metadata.name", "oversized"), "spec.parallelism", 1_000_000);
    cluster.witnessed_by("unadmittable-workload", [witness])
}

fn in_cohort(number: usize, cohort: &str, cpus: usize) -> [Value; 2] {
    with_local_queue(with(queue(number, &FAST, cpus), "spec.cohortName", cohort))
}

/// A flavor with these labels, and a queue that has only that flavor.
fn flavor_and_queue(number: usize, labels: Value) -> impl Iterator<Item = Value> {
    let name = format!("f{number}");
    [flavor(&name, labels)].into_iter().chain(with_local_queue(queue(number, &[&name], 64)))
}

fn labelled_queue(number: usize) -> [Value; 2] {
    with_local_queue(with(queue(number, &FAST, 64), "metadata.labels.t", team(number)))
}

/// A policy that selects the [`labelled_queue`] of the same number.
fn policy(number: usize) -> Value {
    let spec = json!({"cpuBaseline": {"anyOf": ["c6i"]}, "clusterQueueSelector": {"matchLabels": {"t": team(number)}}});
    builders::flavor_policy(&format!("p{number}"), spec)
}

/// NodePools beside one queue of eight flavors, with no workload.
pub fn only_pools(count: usize) -> Grown {
    one_queue().and((0..count).map(node_pool))
}

pub fn pools(count: usize) -> Grown {
    with_oversized_job(only_pools(count), 0)
}

/// NodePools beside the eight flavors, and each of those again in three zones.
pub fn pools_beside_32_flavors(count: usize) -> Grown {
    let in_zones = |family| {
        let labels = |zone| json!({FAMILY: family, "topology.kubernetes.io/zone": zone});
        ["a", "b", "c"].map(|zone| flavor(&format!("{family}-{zone}"), labels(zone)))
    };
    let cluster = fast_flavors().and(FAST.into_iter().flat_map(in_zones)).and(with_local_queue(queue(0, &FAST, 64)));
    with_oversized_job(cluster.and((0..count).map(node_pool)), 0)
}

/// A NodePool, a flavor and a queue for each team.
pub fn teams(count: usize) -> Grown {
    let own_pool = |number| flavor_and_queue(number, json!({"karpenter.sh/nodepool": format!("p{number}")}));
    with_oversized_job(Grown::new((0..count).flat_map(own_pool)).and((0..count).map(node_pool)), count - 1)
}

pub fn families(count: usize) -> Grown {
    let family = |number| {
        let name = format!("rack{number}");
        builders::machine_family(&name, json!({"like": "c6a", "types": [format!("{name}.big")]}))
    };
    with_oversized_job(one_queue().and((0..count).map(family)), 0)
}

/// Nodes that each have a label of their own.
pub fn nodes(count: usize) -> Grown {
    let labelled =
        |number| node(number, &[("kubernetes.io/hostname", &format!("n{number}")), (&format!("x/l{number}"), "1")]);
    with_oversized_job(one_queue().and((0..count).map(labelled)), 0)
}

/// Nodes that each have a taint of their own, which no flavor declares.
pub fn taints(count: usize) -> Grown {
    let taints = |number| json!([{"key": "dedicated", "value": team(number), "effect": "NoSchedule"}]);
    let tainted = |number| with(node(number, &[]), "spec.taints", taints(number));
    one_queue().and((0..count).map(tainted)).expecting("flavor-taints", FAST.len().min(count))
}

/// Queues that only borrow, from a Cohort that holds all the quota.
pub fn borrowing(count: usize) -> Grown {
    let cohort = kueue("Cohort", "all", json!({"resourceGroups": quota(&FAST, 10_000)}));
    fast_flavors().and([cohort]).and_each(count, |number| in_cohort(number, "all", 0))
}

pub fn borrowing_jobs(count: usize) -> Grown {
    with_oversized_job(borrowing(count).and_each(count, |number| [job(number, number)]), count - 1)
}

/// Queues with quota of their own in one cohort, and a Job in each.
pub fn cohort_jobs(count: usize) -> Grown {
    let cluster = fast_flavors().and_each(count, |number| in_cohort(number, "all", 64));
    with_oversized_job(cluster.and_each(count, |number| [job(number, number)]), count - 1)
}

/// A chain of Cohorts, with a queue in each.
pub fn depth(count: usize) -> Grown {
    let cohort = |number: usize| {
        let spec = number.checked_sub(1).map_or(json!({}), |parent| json!({"parentName": format!("c{parent}")}));
        kueue("Cohort", &format!("c{number}"), spec)
    };
    let cohorts = fast_flavors().and((0..count).map(cohort));
    with_oversized_job(cohorts.and_each(count, |number| in_cohort(number, &format!("c{number}"), 64)), count - 1)
}

/// Cohorts under one root, each with quota and a queue.
pub fn wide(count: usize) -> Grown {
    let cluster = fast_flavors().and([kueue("Cohort", "root", json!({}))]).and_each(count, |number| {
        let name = format!("c{number}");
        let cohort = kueue("Cohort", &name, json!({"parentName": "root", "resourceGroups": quota(&FAST, 10)}));
        [cohort].into_iter().chain(in_cohort(number, &name, 64))
    });
    with_oversized_job(cluster, count - 1)
}

/// A flavor and a queue for each team.
pub fn flavors(count: usize) -> Grown {
    let own = |number| flavor_and_queue(number, json!({FAMILY: FAST[number % FAST.len()], "team": team(number)}));
    with_oversized_job(Grown::new((0..count).flat_map(own)), count - 1)
}

/// Policies beside 100 queues.
pub fn policies(count: usize) -> Grown {
    with_oversized_job(fast_flavors().and_each(100, labelled_queue).and((0..count).map(policy)), 0)
}

/// Queues that each have a policy of their own.
pub fn policy_each(count: usize) -> Grown {
    let cluster = fast_flavors().and_each(count, |number| labelled_queue(number).into_iter().chain([policy(number)]));
    with_oversized_job(cluster, count - 1)
}

/// Namespaces that each have a baseline and a LocalQueue.
pub fn namespaces(count: usize) -> Grown {
    let cluster = one_queue().and_each(count, |number| {
        let name = format!("n{number}");
        [annotated(builders::namespace(&name), BASELINE, "c6i"), in_namespace(builders::local_queue("q0", "q0"), &name)]
    });
    with_oversized_job(cluster, 0)
}

pub fn jobs(count: usize) -> Grown {
    with_oversized_job(one_queue().and_each(count, |number| [job(number, 0)]), 0)
}

/// Queues with no baseline, and as many Jobs that name a LocalQueue which is not there.
pub fn jobs_without_queue(count: usize) -> Grown {
    fast_flavors()
        .and_each(count, |number| [with(queue(number, &FAST, 64), "metadata.annotations", json!({}))])
        .and_each(count, |number| [queued(job(number, 0), "missing")])
        .expecting("slower-fallback", count)
}

/// Queues that are all denied.
pub fn findings(count: usize) -> Grown {
    fast_flavors()
        .and([flavor("m5", json!({FAMILY: "m5"}))])
        .and_each(count, |number| [queue(number, &["c6i", "m5"], 64)])
        .expecting("flavor-below-baseline", count)
}
