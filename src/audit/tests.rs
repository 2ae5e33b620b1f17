use std::collections::{BTreeSet, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::finding_index::{Change, FindingIndex};
use crate::admission;
use crate::dev::testing;
use crate::snapshot::Snapshot;

const KUEUE: &str = "apiVersion: kueue.x-k8s.io/v1beta2";

fn queue(name: &str, cohort: &str, flavors: [&str; 2], tier: &str) -> String {
    let quotas = flavors.map(|flavor| {
        format!("{{name: {flavor}, resources: [{{name: cpu, nominalQuota: 8}}, {{name: memory, nominalQuota: 8Gi}}]}}")
    });
    format!(
        "---\n{{{KUEUE}, kind: ClusterQueue, metadata: {{name: {name}, labels: {{tier: {tier}}}}}, spec: {{cohortName: \
         {cohort}, namespaceSelector: {{}}, resourceGroups: [{{coveredResources: [cpu, memory], flavors: [{}]}}]}}}}\n",
        quotas.join(", ")
    )
}

fn policy(tier: &str, baseline: &str) -> String {
    format!(
        "---\n{{apiVersion: flavorguard.dev/v1alpha1, kind: FlavorPolicy, metadata: {{name: baseline}}, spec: \
         {{clusterQueueSelector: {{matchLabels: {{tier: {tier}}}}}, cpuBaseline: {{anyOf: [{baseline}]}}}}}}\n"
    )
}

fn auditing(policy: &str) -> String {
    policy.replace("spec: {", "spec: {mode: Audit, ").replace("name: baseline", "name: trial")
}

/// Generates one object from a small world, so that objects often refer to each other and replace each other.
fn object() -> impl Strategy<Value = String> {
    let of = |names: &'static [&'static str]| proptest::sample::select(names);
    let (queues, cohorts) = (of(&["alpha", "bravo", "charlie"]), of(&["north", "equator", "polar"]));
    let (flavors, families) = (of(&["red", "green", "blue"]), of(&["c6i", "m5", "c7g"]));
    let tiers = of(&["batch", "web"]);
    prop_oneof![
        4 => (queues.clone(), cohorts.clone(), flavors.clone(), flavors.clone(), tiers.clone())
            .prop_map(|(name, cohort, first, second, tier)| queue(name, cohort, [first, second], tier)),
        2 => flavors.clone().prop_map(|name| format!(
            "{{{KUEUE}, kind: ResourceFlavor, metadata: {{name: {name}}}, spec: {{nodeLabels: {{pool: {name}}}}}}}"
        )),
        2 => (flavors.clone(), families.clone()).prop_map(|(name, family)| format!(
            "{{{KUEUE}, kind: ResourceFlavor, metadata: {{name: {name}}}, spec: {{nodeLabels: \
             {{karpenter.k8s.aws/instance-family: {family}}}}}}}"
        )),
        2 => (cohorts.clone(), cohorts).prop_map(|(name, parent)| format!(
            "{{{KUEUE}, kind: Cohort, metadata: {{name: {name}}}, spec: {{parentName: {parent}}}}}"
        )),
        1 => queues.prop_map(|name| format!(
            "{{{KUEUE}, kind: LocalQueue, metadata: {{name: local}}, spec: {{clusterQueue: {name}}}}}"
        )),
        3 => (0..3, flavors, families.clone(), of(&["", "{key: busy, effect: NoSchedule}"]))
            .prop_map(|(number, pool, family, taints)| format!(
                "{{apiVersion: v1, kind: Node, metadata: {{name: node-{number}, labels: {{pool: {pool}, \
                 node.kubernetes.io/instance-type: {family}.large}}}}, spec: {{taints: [{taints}]}}}}"
            )),
        2 => (0..3, of(&["red", "green", "blue"])).prop_map(|(number, pool)| format!(
            "{{apiVersion: v1, kind: Node, metadata: {{name: node-{number}, labels: {{pool: {pool}}}}}, \
             status: {{allocatable: {{cpu: 6, memory: 64Gi}}}}}}"
        )),
        1 => (tiers.clone(), families.clone()).prop_map(|(tier, family)| policy(tier, family)),
        1 => (tiers, families).prop_map(|(tier, family)| auditing(&policy(tier, family))),
    ]
}

fn swept(cluster: &Snapshot) -> FindingIndex {
    let mut index = FindingIndex::new(cluster.clone());
    index.sweep(cluster.clone(), &mut |_| {});
    index
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn following_changes_gives_what_checking_everything_does(
        batches in prop::collection::vec(prop::collection::vec((object(), prop::bool::weighted(0.85)), 1..3), 1..25),
    ) {
        let mut cluster = testing::cluster("");
        let mut index = swept(&cluster);
        let mut reported = Vec::new();
        let label = |f: &crate::finding::Finding| format!("{:?} {:?}", f.identity(), f.severity);
        for batch in batches {
            let mut changed = HashSet::new();
            for (yaml, present) in batch {
                let object = testing::objects(&yaml).remove(0);
                changed.insert(object.key());
                if present { cluster.insert(object) } else { cluster.remove(&object.key()) };
            }
            index.update(cluster.clone(), &changed, &mut |change| match change {
                Change::Appeared(finding) => reported.push(label(finding)),
                Change::Cleared(finding) => {
                    reported.remove(reported.iter().position(|earlier| *earlier == label(finding)).unwrap());
                }
            });
            let all = cluster.objects().flat_map(|object| admission::own_findings(object, &cluster));
            let mut expected: Vec<_> = all.map(|finding| label(&finding)).collect();
            expected.sort();
            reported.sort();
            prop_assert_eq!(&reported, &expected);
            let counts = |index: &FindingIndex| -> Vec<_> {
                let names = |queues: Vec<crate::crd::QueueStatus>| Vec::from_iter(queues.into_iter().map(|q| q.name));
                index.statuses().map(|(_, s)| (s.selected_queues, s.denials, s.warnings, s.would_deny, names(s.queues))).collect()
            };
            prop_assert_eq!(counts(&index), counts(&swept(&cluster)));
        }
    }
}

fn queues_in_cohorts_of_ten(count: usize) -> String {
    (0..count).map(|n| queue(&format!("q{n:03}"), &format!("c{}", n / 10), ["red", "green"], "batch")).collect()
}

#[test]
fn a_changed_queue_costs_the_same_in_a_cluster_ten_times_the_size() {
    let checked = [20, 200].map(|size| {
        let cluster = testing::cluster(&(queues_in_cohorts_of_ten(size) + &policy("batch", "c6i")));
        let edited = testing::objects(&queue("q000", "c0", ["green", "red"], "batch")).remove(0);
        swept(&cluster).update(cluster.with(edited.clone()), &HashSet::from([edited.key()]), &mut |_| {})
    });
    assert_eq!(checked[0], checked[1]);
}

#[test]
fn a_status_counts_every_queue_and_lists_the_worst_first_within_its_limits() {
    let worst = queue("worst", "own", ["red", "red"], "batch");
    let unselected = queue("other", "own", ["red", "red"], "web");
    let cluster =
        testing::cluster(&[queues_in_cohorts_of_ten(250), worst, unselected, policy("batch", "c6i")].concat());
    let (_, status) = swept(&cluster).statuses().map(|(name, status)| (name.clone(), status)).next().unwrap();
    assert_eq!((status.selected_queues, status.queues.len()), (251, 200));
    assert!(status.denials >= 1 && status.warnings >= 500, "{status:?}");
    assert_eq!(status.queues.iter().map(|queue| queue.findings.len()).sum::<usize>(), 200);
    assert_eq!(status.queues[0].name, "worst");
    let rules: BTreeSet<_> = status.queues[1].findings.iter().map(|finding| finding.rule.as_str()).collect();
    assert!(rules.contains("missing-reference"), "{rules:?}");
}

#[test]
fn only_an_audit_policys_own_status_counts_what_it_would_deny() {
    let flavors = [("red", "m5"), ("green", "c6i")].map(|(name, family)| {
        format!(
            "---\n{{{KUEUE}, kind: ResourceFlavor, metadata: {{name: {name}}}, spec: {{nodeLabels: \
             {{karpenter.k8s.aws/instance-family: {family}}}}}}}\n"
        )
    });
    let queue = queue("alpha", "null", ["red", "green"], "batch");
    let cluster = [flavors.concat(), queue, policy("batch", "m5"), auditing(&policy("batch", "c6i"))].concat();
    let index = swept(&testing::cluster(&cluster));
    let counts = index.statuses().map(|(name, status)| {
        (name.as_str(), [status.denials, status.warnings, status.would_deny], status.queues[0].findings.len())
    });
    assert_eq!(Vec::from_iter(counts), [("baseline", [0, 0, 0], 0), ("trial", [0, 1, 1], 1)]);
}
