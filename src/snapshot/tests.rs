//! The indexes are kept up a change at a time. These tests hold them to what a plain look at all the objects gives.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Batch, Kind, Object, Snapshot};
use crate::dev::testing::cluster;
use crate::k8s::{Name, Quantity};
use crate::kueue::{FlavorResource, Ledger};

const NAMES: &[&str] = &["a", "b", "c", "d", "e"];
const FAMILY: &str = "karpenter.k8s.aws/instance-family";

fn object(kind: Kind, name: &str, labels: Value, spec: Value) -> Object {
    Object::parse(kind, &json!({"metadata": {"name": name, "labels": labels}, "spec": spec}).to_string()).unwrap()
}

/// Some of `choices`, as labels.
fn labels(choices: &'static [(&'static str, &'static str)]) -> impl Strategy<Value = Value> {
    prop::collection::vec(select(choices), 0..3).prop_map(Value::from_iter)
}

fn queue_or_cohort() -> impl Strategy<Value = Object> {
    // The largest amount is past the cap, as those that stand for "unlimited" are.
    let amount = || select(&["0", "1", "5", "9e30"][..]);
    let quota = (select(&NAMES[..2]), amount(), prop::option::of(amount()), prop::option::of(amount()));
    let flavor = quota.prop_map(|(name, nominal, borrowing, lending)| {
        let cpu = json!({"name": "cpu", "nominalQuota": nominal, "borrowingLimit": borrowing, "lendingLimit": lending});
        json!({"name": name, "resources": [cpu]})
    });
    let kind = select(&[Kind::ClusterQueue, Kind::Cohort][..]);
    let tier = labels(&[("tier", "web"), ("tier", "batch"), ("site", "north")]);
    (kind, select(NAMES), tier, prop::option::of(select(NAMES)), prop::collection::vec(flavor, 0..3)).prop_map(
        |(kind, name, labels, above, flavors)| {
            let groups = json!([{"coveredResources": ["cpu"], "flavors": flavors}]);
            object(kind, name, labels, json!({"cohortName": above, "parentName": above, "resourceGroups": groups}))
        },
    )
}

fn policy() -> impl Strategy<Value = Object> {
    let expression = (select(&["In", "NotIn", "Exists"][..]), prop::sample::subsequence(&["web", "batch"], 0..=2))
        .prop_map(|(operator, values)| json!({"key": "tier", "operator": operator, "values": values}));
    let selector = (labels(&[("tier", "web"), ("site", "north")]), prop::collection::vec(expression, 0..2));
    (select(NAMES), selector).prop_map(|(name, (labels, expressions))| {
        let spec = json!({"clusterQueueSelector": {"matchLabels": labels, "matchExpressions": expressions}});
        object(Kind::FlavorPolicy, name, Value::Null, spec)
    })
}

/// A flavor, or something that bears on its machines.
fn hardware() -> impl Strategy<Value = Object> {
    let node_labels = || {
        labels(&[
            ("team", "red"),
            ("team", "blue"),
            (FAMILY, "c6i"),
            (FAMILY, "m5"),
            ("karpenter.sh/nodepool", "a"),
            ("node.kubernetes.io/instance-type", "m5.large"),
            ("cloud.google.com/compute-class", "a"),
            ("cloud.google.com/gke-nodepool", "nap-1"),
        ])
    };
    (0..8, select(&NAMES[..3]), node_labels(), any::<bool>()).prop_map(|(kind, name, labels, is_fast)| match kind {
        0 | 1 => object(Kind::ResourceFlavor, name, Value::Null, json!({"nodeLabels": labels})),
        2 | 3 => object(Kind::Node, name, labels, Value::Null),
        4 | 5 => {
            let families = json!({"key": FAMILY, "operator": if is_fast { "In" } else { "NotIn" }, "values": ["c6i"]});
            let template = json!({"metadata": {"labels": labels}, "spec": {"requirements": [families]}});
            object(Kind::NodePool, name, Value::Null, json!({"template": template}))
        }
        6 => {
            let spec = json!({"priorities": [{"machineFamily": if is_fast { "c3" } else { "n1" }}]});
            object(Kind::ComputeClass, name, Value::Null, spec)
        }
        _ => {
            let spec = json!({"like": if is_fast { "c7i" } else { "m5" }, "nodeSelector": {"team": "red"}});
            object(Kind::MachineFamily, &format!("rack-{name}"), Value::Null, spec)
        }
    })
}

/// Each object with whether it is stored or deleted, and with whether its batch ends there.
fn history(objects: impl Strategy<Value = Object>, length: usize) -> impl Strategy<Value = Vec<(Object, bool, bool)>> {
    prop::collection::vec((objects, prop::bool::weighted(0.8), any::<bool>()), 0..length)
}

/// The snapshot that `history` leads to, and one that was given the same objects in a single batch.
fn edited_and_fresh(history: Vec<(Object, bool, bool)>) -> (Snapshot, Snapshot) {
    let mut batch = Batch::new(cluster(""));
    for (object, is_stored, ends_batch) in history {
        if is_stored {
            batch.insert(object)
        } else {
            batch.remove(&object.key())
        };
        if ends_batch {
            batch.snapshot();
        }
    }
    let (edited, mut fresh) = (batch.snapshot().clone(), cluster(""));
    fresh.extend(edited.objects().cloned());
    (edited, fresh)
}

fn names<'a>(objects: impl Iterator<Item = &'a crate::k8s::Metadata>) -> Vec<&'a Name> {
    itertools::sorted(objects.map(|metadata| &metadata.name)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_quota_tree_depends_on_what_is_stored_and_not_on_how_it_came_to_be(history in history(queue_or_cohort(), 40)) {
        let (edited, fresh) = edited_and_fresh(history);
        prop_assert_eq!(&edited.cohort_index, &fresh.cohort_index);
        prop_assert_eq!(&edited.references, &fresh.references);

        let tree = edited.quota_tree();
        let ledger = Ledger::new(edited.queues(), tree);
        for queue in edited.queues() {
            let Some(cohort) = &queue.cohort else { continue };
            let top = tree.ancestry(cohort).pop().filter(|top| tree.cohort(top).is_none_or(|top| top.parent.is_none()));
            prop_assert_eq!(tree.root(cohort), top);
            for flavor in NAMES[..2].iter().filter(|_| top.is_some()) {
                let key = FlavorResource::new(&(*flavor).into(), &"cpu".into());
                let member = ledger.queue(&queue.metadata.name).unwrap();
                prop_assert_eq!(tree.potential_available(queue, flavor, "cpu"), ledger.potential_available(member, &key));
                let listed = tree.queues_under(cohort).filter_map(|one| one.flavors().find(|one| one.name == *flavor));
                let nominal: Quantity = listed.map(|one| one.resources[0].nominal_quota).sum();
                prop_assert_eq!(tree.quota_of_queues_under(cohort, &key), nominal);
            }
        }
    }

    #[test]
    fn a_queue_gets_exactly_the_policies_that_select_it(history in history(policy().boxed().prop_union(queue_or_cohort().boxed()), 30)) {
        let (edited, _) = edited_and_fresh(history);
        for queue in edited.queues() {
            let selecting = edited.stored_policies().filter(|policy| policy.selects(queue));
            prop_assert_eq!(Vec::from_iter(edited.policies_for(queue)), Vec::from_iter(selecting));
        }
    }

    #[test]
    fn a_flavors_machines_depend_on_what_is_stored_and_not_on_how_it_came_to_be(history in history(hardware(), 14)) {
        let (edited, fresh) = edited_and_fresh(history);
        prop_assert_eq!((edited.clouds(), edited.platform()), (fresh.clouds(), fresh.platform()));
        prop_assert_eq!(edited.flavors().count(), edited.of_kind(Kind::ResourceFlavor).count());
        for (flavor, anew) in edited.flavors().zip(fresh.flavors()).chain([(edited.all_nodes(), fresh.all_nodes())]) {
            prop_assert_eq!((&flavor.machines, &flavor.declared_machines), (&anew.machines, &anew.declared_machines));
            let nodes = edited.of_kind(Kind::Node).map(Object::metadata);
            let carrying = nodes.filter(|node| flavor.labels().is_subset(&node.labels));
            prop_assert_eq!(names(flavor.nodes.all().map(|node| &node.metadata)), names(carrying));
            let launching = edited.node_pools().filter(|pool| pool.machines_for(flavor.labels(), edited.catalog()).is_some());
            prop_assert!(flavor.machines.pools.iter().map(|(pool, _)| pool).eq(launching));
        }
    }
}

#[test]
fn a_new_node_pool_leaves_the_machines_of_other_teams_flavors_as_they_are() {
    let mut before = cluster("");
    let flavor = |team| object(Kind::ResourceFlavor, team, Value::Null, json!({"nodeLabels": {"team": team}}));
    let pool =
        |team| object(Kind::NodePool, team, Value::Null, json!({"template": {"metadata": {"labels": {"team": team}}}}));
    before.extend([flavor("red"), flavor("blue"), pool("red")]);
    let after = before.with(pool("blue"));
    let is_kept =
        |team| std::sync::Arc::ptr_eq(&before.flavor(team).unwrap().machines, &after.flavor(team).unwrap().machines);
    assert_eq!(["red", "blue"].map(is_kept), [true, false]);
}

#[test]
fn a_queue_beneath_a_cycle_is_credited_with_each_cohorts_quota_once() {
    let holder = |kind, name, above: &str, cpu: u32| {
        let flavor = json!({"name": "a", "resources": [{"name": "cpu", "nominalQuota": cpu}]});
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [flavor]}]);
        object(kind, name, Value::Null, json!({"cohortName": above, "parentName": above, "resourceGroups": groups}))
    };
    let mut cluster = cluster("");
    let cohorts = [("below", "one", 2), ("one", "two", 4), ("two", "one", 8)];
    cluster.extend(cohorts.map(|(name, parent, cpu)| holder(Kind::Cohort, name, parent, cpu)));
    cluster.insert(holder(Kind::ClusterQueue, "main", "below", 1));
    assert_eq!(
        cluster.quota_tree().potential_available(cluster.queue("main").unwrap(), "a", "cpu"),
        Quantity::from_units(15)
    );
}
