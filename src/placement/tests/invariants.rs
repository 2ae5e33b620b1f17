//! Each test is one invariant, on the same generated worlds.

use std::cell::Cell;

use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;

use super::model::{TERMS, carries, kueue_picks, schedules};
use super::world::{BASELINES, GeneratedFlavor, GeneratedNode, World, world};
use crate::dev::testing::{mutated, validated};
use crate::finding::Finding;
use crate::snapshot::Snapshot;

struct Case {
    world: World,
    cluster: Snapshot,
    job: Value,
    stored: Value,
    findings: Vec<Finding>,
}

impl Case {
    fn pod(&self) -> &Value {
        &self.stored["spec"]["template"]["spec"]
    }

    fn picks(pod: &Value, flavor: &GeneratedFlavor) -> bool {
        kueue_picks(pod, &flavor.labels, &flavor.labels.keys().collect::<Vec<_>>())
    }

    fn term_count(&self) -> usize {
        self.pod().pointer(TERMS).and_then(Value::as_array).map_or(0, Vec::len)
    }

    fn flavors(&self) -> impl Iterator<Item = (&[GeneratedFlavor], &GeneratedFlavor)> {
        self.world.groups.iter().flat_map(|group| group.iter().map(move |flavor| (&group[..], flavor)))
    }
}

/// Runs `check` on each generated case. `check` returns how many assertions it made, so that the test also fails if the
/// generator stops producing cases to which the invariant applies.
fn for_all(check: impl Fn(&Case) -> usize) {
    let cases = std::env::var("PROPTEST_CASES").map_or(300, |cases| cases.parse().unwrap());
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let asserted = Cell::new(0);
    let outcome = TestRunner::new(config).run(&world(), |world| {
        let (cluster, job) = (world.cluster(), world.job());
        let stored = mutated(&job, None, &cluster);
        let findings = validated(&stored, None, &cluster);
        asserted.set(asserted.get() + check(&Case { world, cluster, job, stored, findings }));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(asserted.get() > cases as usize / 2, "only {} assertions were made", asserted.get());
}

#[test]
fn sound_no_slow_or_unknown_node_takes_the_pod() {
    for_all(|case| {
        let world = &case.world;
        let is_declared_acceptable = |node: &GeneratedNode| {
            case.flavors()
                .any(|(_, flavor)| world.is_declared_acceptable(flavor) && carries(&node.labels, &flavor.labels))
        };
        let known_fast =
            |node: &&GeneratedNode| world.is_fast(node) && (node.is_labelled() || is_declared_acceptable(node));
        let others = world.nodes.iter().filter(|node| world.baseline.is_some() && !known_fast(node));
        others.inspect(|node| assert!(!schedules(case.pod(), &node.labels), "{node:?} takes {}", case.pod())).count()
    });
}

#[test]
fn steering_kueue_skips_what_is_below_or_not_allowed_or_we_say_so() {
    for_all(|case| {
        let world = &case.world;
        let says = |flavor: &GeneratedFlavor| {
            case.findings.iter().any(|one| one.rule == "unskippable-flavor" && one.names == [flavor.name.as_str()])
        };
        let unwanted = case
            .flavors()
            .filter(|(group, flavor)| world.requests && (world.is_below(flavor) || !world.is_allowed(group, flavor)));
        let runs_nowhere = case
            .pod()
            .pointer(TERMS)
            .and_then(Value::as_array)
            .is_some_and(|terms| terms.iter().all(|term| term["matchExpressions"].is_null()));
        let check = |(_, flavor): &(&[GeneratedFlavor], &GeneratedFlavor)| {
            assert!(!Case::picks(case.pod(), flavor) || says(flavor), "{} is picked for {}", flavor.name, case.pod());
            // Giving up is right only where a flavor has no label of its own.
            let own_label = |(key, value)| {
                case.flavors().all(|(_, other)| other.name == flavor.name || other.labels.get(key) != Some(value))
            };
            assert!(!(says(flavor) && flavor.labels.iter().any(own_label)), "{} could have been skipped", flavor.name);
        };
        assert!(!runs_nowhere || case.findings.iter().any(|one| one.rule == "no-acceptable-flavor"));
        unwanted.filter(|_| !runs_nowhere).inspect(check).count()
    });
}

#[test]
fn complete_every_acceptable_flavor_and_node_stays() {
    for_all(|case| {
        let world = &case.world;
        let usable = |node: &GeneratedNode, pod: &Value| {
            let serves = |group: &[GeneratedFlavor], flavor: &GeneratedFlavor| {
                let is_known = world.baseline.is_none() || node.is_labelled() || world.is_declared_acceptable(flavor);
                (world.is_allowed(group, flavor) && carries(&node.labels, &flavor.labels) && Case::picks(pod, flavor))
                    .then_some(is_known)
            };
            let groups: Option<Vec<bool>> = world
                .groups
                .iter()
                .map(|group| group.iter().filter_map(|flavor| serves(group, flavor)).max())
                .collect();
            let known =
                if world.requests { groups.is_some_and(|groups| groups.contains(&true)) } else { node.is_labelled() };
            known && schedules(pod, &node.labels)
        };
        // Keeping Kueue off a forbidden flavor matters more than keeping every node, so a node that has all the labels
        // of such a flavor may be lost with it.
        let forbidden = |node: &GeneratedNode| {
            case.flavors()
                .any(|(group, flavor)| !world.is_allowed(group, flavor) && carries(&node.labels, &flavor.labels))
        };
        let nodes = world
            .nodes
            .iter()
            .filter(|node| node.present && world.is_fast(node) && !forbidden(node) && usable(node, &world.pod));
        // Kueue chooses in each group apart. Where it could pair two flavors that share no usable node, one of them is
        // given up with its nodes, and then it is enough that some node stays.
        let share_a_node = |one: &GeneratedFlavor, other: &GeneratedFlavor| {
            nodes.clone().any(|node| carries(&node.labels, &one.labels) && carries(&node.labels, &other.labels))
        };
        let may_pair_badly = matches!(&world.groups[..], [first, second]
            if world.requests && first.iter().any(|one| second.iter().any(|other| !share_a_node(one, other))));
        let any_stays = world.nodes.iter().any(|node| world.is_fast(node) && usable(node, case.pod()));
        let check = |node: &&GeneratedNode| {
            assert!(usable(node, case.pod()) || (may_pair_badly && any_stays), "{node:?} is lost to {}", case.pod());
            let refusal = case.findings.iter().find(|one| one.rule == "no-acceptable-flavor");
            assert!(refusal.is_none(), "{node:?} would do, yet {refusal:?}");
        };
        // Nodes may also be lost to the limit of 16 terms, where splitting each term in three would pass that limit.
        let is_at_limit = case.term_count() * 3 > 16;
        nodes.clone().filter(|_| !is_at_limit).inspect(check).count()
    });
}

#[test]
fn narrow_only_affinity_and_applied_change_and_only_once() {
    for_all(|case| {
        let rest = |job: &Value| {
            let mut job = job.clone();
            let mut annotations = job["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
            annotations.remove("flavorguard.dev/applied");
            job["metadata"]["annotations"] = annotations.into();
            let affinity =
                job["spec"]["template"]["spec"].as_object_mut().unwrap().remove("affinity").unwrap_or_default();
            (job, affinity["podAffinity"].clone())
        };
        assert_eq!(rest(&case.stored), rest(&case.job));
        assert_eq!(mutated(&case.stored, None, &case.cluster), case.stored);
        for node in &case.world.nodes {
            assert!(
                schedules(&case.world.pod, &node.labels) || !schedules(case.pod(), &node.labels),
                "{node:?} was let in"
            );
        }
        assert!(case.term_count() <= 16 || case.flavors().any(|(_, flavor)| case.world.is_declared_acceptable(flavor)));
        assert!(case.world.baseline.is_some() || case.world.allowed.is_some() || case.stored == case.job);
        let unguarded = case.findings.iter().find(|one| one.rule == "unguarded-workload");
        assert!(unguarded.is_none(), "our own work is refused: {unguarded:?} on {}", case.pod());
        1
    });
}

#[test]
fn stable_a_reapply_changes_nothing_and_a_copy_is_decided_afresh() {
    for_all(|case| {
        let next = case.world.baseline.map_or(0, |baseline| (baseline + 1) % BASELINES.len());
        let later = World { baseline: Some(next), ..case.world.clone() }.cluster();
        let reapplied = mutated(&case.job, Some(&case.stored), &later);
        assert_eq!(reapplied["spec"], case.stored["spec"]);
        assert_eq!(
            reapplied["metadata"]["annotations"]["flavorguard.dev/applied"],
            case.stored["metadata"]["annotations"]["flavorguard.dev/applied"]
        );
        assert_eq!(validated(&reapplied, Some(&case.stored), &later), []);

        // A term that the user wrote twice in a row comes back once, which selects the same.
        let terms = |job: &Value| {
            let terms = job["spec"]["template"]["spec"].pointer(TERMS).and_then(Value::as_array);
            terms.into_iter().flatten().map(Value::to_string).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(terms(&mutated(&case.stored, None, &later)), terms(&mutated(&case.job, None, &later)));
        1
    });
}
