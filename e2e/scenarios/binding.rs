//! Where Pods are bound when the slow flavor is listed first and only a baseline is set.
//!
//! Each scenario is two tests. One holds the stored affinity against each node, and the other needs a real Kueue.

use serde_json::{Value, json};

use super::{
    CAPACITY, FAMILY, GPU, TYPE, cluster_queue, cpu_queue, flavor,
    fleet::{Fleet, GPU_COUNT, PODS, is_slow, slow, stored_and_bound},
    group, job, karpenter, local_queue, with, with_gpu,
};
use crate::{
    harness::{builders, stream},
    objects::{self, Sample, merged},
};

const NODE_GROUP: &str = "eks.amazonaws.com/nodegroup";
const GKE_POOL: &str = "cloud.google.com/gke-nodepool";
const GKE_FAMILY: &str = "cloud.google.com/machine-family";

fn karpenter_with(family: &str, labels: Value) -> Value {
    merged(&karpenter(family), &labels)
}

fn managed(group: &str, machine_type: &str) -> Value {
    json!({NODE_GROUP: group, TYPE: machine_type, "eks.amazonaws.com/capacityType": "ON_DEMAND"})
}

fn gke(pool: &str, machine_type: &str) -> Value {
    json!({GKE_POOL: pool, TYPE: machine_type, GKE_FAMILY: machine_type.split('-').next()})
}

/// The nodes, one flavor for each set of labels, and a queue that tries the flavors in that order.
fn set_up(machines: &[Value], flavors: &[Value], baseline: Option<&str>) -> Fleet {
    let fleet = Fleet::of(machines);
    let names = &["first", "second", "third"][..flavors.len()];
    let mut objects: Vec<_> = names.iter().zip(flavors).map(|(name, labels)| flavor(name, labels.clone())).collect();
    objects.extend([cpu_queue(names), local_queue("main")]);
    fleet.scenario.apply(stream(&objects)).accepted();
    if baseline.is_some() {
        fleet.scenario.annotate("namespace/$id", "cpu-baseline", baseline).accepted();
    }
    fleet
}

fn lured(sample: Sample, count: &[&str]) -> Value {
    let counts: Value = count.iter().map(|field| (*field, PODS)).collect();
    sample.merge(&json!({"spec": counts})).with("/spec/template/spec/affinity", Fleet::lure())
}

pub fn lured_job() -> Value {
    lured(job("job"), &["parallelism", "completions"])
}

/// Submits `job`, and checks that its stored affinity admits every node but the slow ones.
#[track_caller]
pub fn submit_guarded(fleet: Fleet, job: &Value) -> Fleet {
    fleet.scenario.apply(job).accepted().not_saying("unskippable-flavor");
    fleet.assert_guards(&fleet.scenario.affinity("job"));
    fleet
}

#[track_caller]
fn assert_guarded(baseline: &str, machines: &[Value], flavors: &[Value]) -> Fleet {
    submit_guarded(set_up(machines, flavors, Some(baseline)), &lured_job())
}

fn two_pools() -> ([Value; 2], [Value; 2]) {
    let pools = ["slow", "fast"].map(|pool| json!({"pool": pool}));
    ([slow(karpenter_with("m5", pools[0].clone())), karpenter_with("c6i", pools[1].clone())], pools)
}

stored_and_bound!(
    flavors_keyed_by_family,
    flavors_keyed_by_type,
    flavors_keyed_by_pool,
    flavors_keyed_by_capacity_type_where_spot_is_mixed,
    flavors_keyed_by_capacity_type_where_spot_is_all_slow,
    flavors_keyed_by_a_pair_of_labels,
    flavors_keyed_by_a_mix,
    a_flavor_keyed_by_nothing,
    managed_node_groups_known_only_by_their_nodes,
    one_node_group_of_mixed_types,
    gke_pools,
    gke_families,
    gke_custom_shapes,
    own_racks_under_a_policys_baseline,
    a_job_with_the_baseline_on_its_template,
    a_cronjobs_jobs_are_guarded,
    allowed_flavors_needs_no_baseline,
);

/// The control: this is what every other scenario here would see if flavorguard did nothing.
fn without_a_baseline_pods_land_on_the_slow_node() -> Fleet {
    let fleet = set_up(&two_pools().0, &[json!({})], None);
    fleet.scenario.apply(lured_job()).accepted();
    assert_eq!(fleet.scenario.affinity("job"), Fleet::lure());
    fleet
}

stored_and_bound!(without_a_baseline_pods_land_on_the_slow_node => |fleet| {
    assert!(fleet.landings(PODS).into_iter().all(is_slow));
});

fn flavors_keyed_by_family() -> Fleet {
    assert_guarded("c6i", &[slow(karpenter("m5")), karpenter("c6i")], &[json!({FAMILY: "m5"}), json!({FAMILY: "c6i"})])
}

fn flavors_keyed_by_type() -> Fleet {
    assert_guarded(
        "c6i",
        &[slow(karpenter("c5")), karpenter("c7i")],
        &[json!({TYPE: "c5.4xlarge"}), json!({TYPE: "c7i.4xlarge"})],
    )
}

fn flavors_keyed_by_pool() -> Fleet {
    let (machines, pools) = two_pools();
    assert_guarded("c6i", &machines, &pools)
}

fn flavors_keyed_by_capacity_type_where_spot_is_mixed() -> Fleet {
    let [spot, on_demand] = ["spot", "on-demand"].map(|capacity| json!({CAPACITY: capacity}));
    let machines = [
        slow(karpenter_with("c5", spot.clone())),
        karpenter_with("c6i", spot.clone()),
        karpenter_with("c6i", on_demand.clone()),
    ];
    assert_guarded("c6i", &machines, &[spot, on_demand])
}

fn flavors_keyed_by_capacity_type_where_spot_is_all_slow() -> Fleet {
    let [spot, on_demand] = ["spot", "on-demand"].map(|capacity| json!({CAPACITY: capacity}));
    let machines = [slow(karpenter_with("c5", spot.clone())), karpenter_with("c6i", on_demand.clone())];
    assert_guarded("c6i", &machines, &[spot, on_demand])
}

/// Each of the slow flavor's labels is shared with a good one, so no single `NotIn` can skip it.
fn flavors_keyed_by_a_pair_of_labels() -> Fleet {
    let flavors = [("a", "spot"), ("a", "on-demand"), ("b", "spot")]
        .map(|(pool, capacity)| json!({"pool": pool, CAPACITY: capacity}));
    let machine = |family, index: usize| karpenter_with(family, flavors[index].clone());
    assert_guarded("c6i", &[slow(machine("m5", 0)), machine("c6i", 1), machine("c7i", 2)], &flavors)
}

fn flavors_keyed_by_a_mix() -> Fleet {
    let machine = |family, pool| karpenter_with(family, json!({"pool": pool}));
    let machines = [slow(machine("m5", "old")), slow(machine("c5", "other")), machine("c6i", "other")];
    assert_guarded("c6i", &machines, &[json!({"pool": "old"}), json!({TYPE: "c5.4xlarge"}), json!({FAMILY: "c6i"})])
}

fn a_flavor_keyed_by_nothing() -> Fleet {
    let unknown = json!({});
    assert_guarded("c6i", &[slow(karpenter("m5")), slow(unknown), karpenter("c6i")], &[json!({})])
}

fn managed_node_groups_known_only_by_their_nodes() -> Fleet {
    let machines = [slow(managed("old", "m5.4xlarge")), managed("new", "m6i.4xlarge")];
    assert_guarded("c6i", &machines, &[json!({NODE_GROUP: "old"}), json!({NODE_GROUP: "new"})])
}

fn one_node_group_of_mixed_types() -> Fleet {
    let machines =
        [slow(managed("mixed", "m5.4xlarge")), slow(managed("mixed", "m5a.4xlarge")), managed("mixed", "m6i.4xlarge")];
    assert_guarded("c6i", &machines, &[json!({NODE_GROUP: "mixed"})])
}

fn a_static_group_beside_karpenter_stays_usable() -> Fleet {
    let pool = |family, name| karpenter_with(family, json!({"karpenter.sh/nodepool": format!("$id-{name}")}));
    let machines = [slow(pool("m5", "old")), managed("static", "c6i.4xlarge"), pool("c7i", "new")];
    let flavors = [
        json!({"karpenter.sh/nodepool": "$id-old"}),
        json!({NODE_GROUP: "static"}),
        json!({"karpenter.sh/nodepool": "$id-new"}),
    ];
    let fleet = set_up(&machines, &flavors, Some("c6i"));
    let node_pool = |(name, family)| {
        builders::node_pool(name, "karpenter.k8s.aws", json!([{"key": FAMILY, "operator": "In", "values": [family]}]))
    };
    fleet.scenario.apply(stream(&[("$id-old", "m5"), ("$id-new", "c7i")].map(node_pool))).accepted();
    submit_guarded(fleet, &lured_job())
}

stored_and_bound!(a_static_group_beside_karpenter_stays_usable => |fleet| {
    assert!(fleet.landings(PODS).iter().all(|labels| labels[NODE_GROUP] == "static"));
});

fn gke_pools() -> Fleet {
    let machines = [slow(gke("old", "n1-standard-8")), gke("new", "c3-standard-8")];
    assert_guarded("gcp/c3", &machines, &[json!({GKE_POOL: "old"}), json!({GKE_POOL: "new"})])
}

fn gke_families() -> Fleet {
    let machines = [slow(gke("old", "e2-standard-8")), gke("new", "c3-standard-8")];
    let fleet = set_up(&machines, &[json!({GKE_FAMILY: "e2"}), json!({GKE_FAMILY: "c3"})], None);
    // AWS has a far slower c3. The queue's flavors say which is meant.
    fleet.scenario.annotate("localqueue/main", "cpu-baseline", "c3").accepted();
    submit_guarded(fleet, &lured_job())
}

fn gke_custom_shapes() -> Fleet {
    let bare = merged(&gke("old", "custom-4-8192"), &json!({GKE_FAMILY: "n1"}));
    let machines = [slow(bare), slow(gke("new", "e2-custom-4-8192")), gke("new", "n2d-custom-4-8192")];
    assert_guarded("n2d", &machines, &[json!({GKE_POOL: "old"}), json!({GKE_POOL: "new"})])
}

fn own_racks_under_a_policys_baseline() -> Fleet {
    let rack = |name: &str| json!({"rack": name, TYPE: format!("$id-{name}.big")});
    let fleet = set_up(&[slow(rack("old")), rack("new")], &[json!({"rack": "old"}), json!({"rack": "new"})], None);
    let family = |name, like| builders::machine_family(name, json!({"like": like, "types": [format!("{name}.big")]}));
    let policy =
        json!({"clusterQueueSelector": {"matchLabels": {"scenario": "$id"}}, "cpuBaseline": {"anyOf": ["c6i"]}});
    fleet.scenario.run("label clusterqueue/$id scenario=$id").accepted();
    fleet
        .scenario
        .apply(stream(&[family("$id-old", "m5"), family("$id-new", "c6a"), builders::flavor_policy("$id", policy)]))
        .accepted();
    submit_guarded(fleet, &lured_job())
}

fn set_first_cpu_quota(fleet: &Fleet, cpu: &str) {
    let quota = "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota";
    fleet.scenario.patch("clusterqueue/$id", &json!([{"op": "replace", "path": quota, "value": cpu}])).accepted();
}

fn when_the_fast_flavor_is_full_a_guarded_job_waits_and_another_spills() -> Fleet {
    let (machines, [slow_pool, fast_pool]) = two_pools();
    let fleet = set_up(&machines, &[fast_pool, slow_pool], None);
    set_first_cpu_quota(&fleet, "10m");
    let spills = merged(&lured_job(), &json!({"metadata": {"name": "spills"}}));
    fleet.scenario.apply(stream(&[with(&lured_job(), "cpu-baseline", "c6i"), spills])).accepted();
    fleet.assert_guards(&fleet.scenario.affinity("job"));
    fleet
}

stored_and_bound!(when_the_fast_flavor_is_full_a_guarded_job_waits_and_another_spills => |fleet| {
    assert!(fleet.landings(PODS).into_iter().all(is_slow));
    assert_eq!(fleet.scenario.get("job/job")["spec"]["suspend"], true);

    set_first_cpu_quota(fleet, "1");
    let landings = fleet.landings(2 * PODS);
    assert_eq!(landings.iter().filter(|labels| is_slow(labels)).count() * 2, landings.len());
});

/// Its Pods inherit the annotation, so they are reviewed too, with the node selector that Kueue has added.
fn a_job_with_the_baseline_on_its_template() -> Fleet {
    let (machines, pools) = two_pools();
    let metadata = with(&json!({}), "cpu-baseline", "c6i");
    submit_guarded(set_up(&machines, &pools, None), &merged(&lured_job(), &json!({"spec": {"template": metadata}})))
}

fn a_pod_group() -> Fleet {
    let fleet = two_pools_under_c6i();
    let member = |name| {
        let labels = json!({"kueue.x-k8s.io/pod-group-name": "group"});
        let metadata =
            json!({"name": name, "labels": labels, "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"}});
        objects::pod().queued("main").merge(&json!({"metadata": metadata})).with("/spec/affinity", Fleet::lure())
    };
    fleet.scenario.apply(stream(&["first", "second"].map(member))).accepted();
    fleet.assert_guards(&fleet.scenario.get("pod/second")["spec"]["affinity"]);
    fleet
}

stored_and_bound!(a_pod_group => |fleet| fleet.assert_none_lands_on_a_slow_node(2));

fn a_plain_pod() -> Fleet {
    let fleet = two_pools_under_c6i();
    let pod = objects::pod().queued("main").with("/spec/affinity", Fleet::lure());
    fleet.assert_guards(&fleet.scenario.pipe("create -o json", pod).json()["spec"]["affinity"]);
    fleet
}

stored_and_bound!(a_plain_pod => |fleet| fleet.assert_none_lands_on_a_slow_node(1));

fn two_pools_under_c6i() -> Fleet {
    let (machines, pools) = two_pools();
    set_up(&machines, &pools, Some("c6i"))
}

fn lured_deployment() -> Value {
    lured(objects::deployment().queued("main"), &["replicas"])
}

#[test]
fn a_deployment_is_stored_as_written_and_never_rolled_out() {
    let fleet = two_pools_under_c6i();
    let apply = || fleet.scenario.pipe("apply -o json", lured_deployment()).json()["spec"]["template"].take();
    let template = apply();
    assert_eq!(template["spec"]["affinity"], Fleet::lure());

    fleet.scenario.annotate("namespace/$id", "cpu-baseline", "c7a").accepted();
    assert_eq!(apply(), template);
}

#[test]
#[ignore = "needs a real Kueue"]
fn a_deployment_is_guarded_through_its_pods_with_kueue() {
    let fleet = two_pools_under_c6i();
    fleet.scenario.apply(lured_deployment()).accepted();
    fleet.assert_none_lands_on_a_slow_node(PODS);
}

/// Applies a StatefulSet that runs `image`, and returns its stored affinity.
fn apply_stateful_set(fleet: &Fleet, image: &str) -> Value {
    // No Pod here ever becomes ready, so they must not wait for one another.
    let parallel = objects::stateful_set().queued("main").merge(&json!({"spec": {"podManagementPolicy": "Parallel"}}));
    let mut manifest = lured(parallel, &["replicas"]);
    manifest["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    fleet.scenario.pipe("apply -o json", manifest).json()["spec"]["template"]["spec"]["affinity"].take()
}

#[test]
fn a_statefulset_is_guarded_and_stays_updatable() {
    let fleet = two_pools_under_c6i();
    let stored = apply_stateful_set(&fleet, "e2e");
    fleet.assert_guards(&stored);

    fleet.scenario.annotate("namespace/$id", "cpu-baseline", "c7a").accepted();
    assert_eq!(apply_stateful_set(&fleet, "e2e:next"), stored);
}

#[test]
#[ignore = "needs a real Kueue"]
fn a_statefulsets_pods_and_their_replacements_are_bound_to_fast_nodes_with_kueue() {
    let fleet = two_pools_under_c6i();
    let stored = apply_stateful_set(&fleet, "e2e");
    fleet.assert_none_lands_on_a_slow_node(PODS);

    fleet.scenario.annotate("namespace/$id", "cpu-baseline", "c7a").accepted();
    assert_eq!(apply_stateful_set(&fleet, "e2e:next"), stored);

    // No node meets the new baseline, so a replacement that was decided afresh would be refused or never bound.
    fleet.scenario.run("delete pod/statefulset-0 --ignore-not-found").accepted();
    fleet.assert_none_lands_on_a_slow_node(PODS);
}

fn a_cronjobs_jobs_are_guarded() -> Fleet {
    let (machines, pools) = two_pools();
    let fleet = set_up(&machines, &pools, None);
    let mut job = with(&lured_job(), "cpu-baseline", "c6i");
    let template = json!({"metadata": job["metadata"].take(), "spec": job["spec"].take()});
    let stored = fleet.scenario.pipe("create -o json", objects::cron_job().with("/spec/jobTemplate", template)).json();
    assert_eq!(stored["spec"]["jobTemplate"]["spec"]["template"]["spec"]["affinity"], Fleet::lure());
    fleet.scenario.run("create job job --from=cronjob/cronjob").accepted();
    fleet.assert_guards(&fleet.scenario.affinity("job"));
    fleet
}

fn allowed_flavors_needs_no_baseline() -> Fleet {
    let pools = ["a", "b", "c"].map(|pool| json!({"pool": pool}));
    let machine = |index: usize| karpenter_with("c6i", pools[index].clone());
    // Here "slow" stands for "not allowed".
    let fleet = set_up(&[slow(machine(0)), slow(machine(1)), machine(2)], &pools, None);
    submit_guarded(fleet, &with(&lured_job(), "allowed-flavors", "$id-third"))
}

fn a_gpu_job_still_runs_under_a_namespace_baseline() -> Fleet {
    let fleet = Fleet::of(&[slow(karpenter_with("g4dn", json!({GPU_COUNT: "8"}))), karpenter("c6i")]);
    let queue = cluster_queue(&[group(&["cpu", "memory"], &["any"]), group(&[GPU], &["gpu"])]);
    fleet
        .scenario
        .apply(stream(&[flavor("any", json!({})), flavor("gpu", json!({FAMILY: "g4dn"})), queue, local_queue("main")]))
        .accepted();
    fleet.scenario.annotate("namespace/$id", "cpu-baseline", "c6i").accepted();
    fleet.scenario.apply(with_gpu(lured_job())).accepted();
    assert_eq!(fleet.scenario.affinity("job"), Fleet::lure());
    fleet
}

stored_and_bound!(a_gpu_job_still_runs_under_a_namespace_baseline => |fleet| {
    assert!(fleet.landings(PODS).iter().all(|labels| labels[FAMILY] == "g4dn"));
});
