//! The wording of each kind of fault, and our copy of Kueue's schema against its real CRDs.

mod crds;

use std::fmt::Write;

use crate::dev::testing;
use crate::finding::{Finding, Severity};
use crate::input::{Purpose, item_findings, load_yaml};
use crate::snapshot::Settings;

/// `head` is a version and a kind, such as `v1beta2 Cohort`, and `rest` the other fields in flow style.
fn object(head: &str, rest: &str) -> String {
    let (version, kind) = head.split_once(' ').unwrap();
    let group = if ["FlavorPolicy", "MachineFamily"].contains(&kind) { "flavorguard.dev" } else { "kueue.x-k8s.io" };
    let metadata = if rest.starts_with("metadata") { "" } else { "metadata: {name: a}, " };
    format!("{{apiVersion: {group}/{version}, kind: {kind}, {metadata}{rest}}}")
}

fn denials_with(settings: Settings, yaml: &str) -> Vec<Finding> {
    let input = load_yaml(Purpose::Check, settings, yaml);
    assert!(input.errors.is_empty(), "{:?}", input.errors);
    let findings = input.items.iter().flat_map(|item| item_findings(item, &input.snapshot));
    findings.filter(|finding| finding.severity == Severity::Deny).collect()
}

fn denials(yaml: &str) -> Vec<Finding> {
    denials_with(Settings::default(), yaml)
}

fn quotas(covered: &str, given: &[&str]) -> String {
    let given = Vec::from_iter(given.iter().map(|name| format!("{{name: {name}, nominalQuota: 1G}}"))).join(", ");
    format!(
        "spec: {{resourceGroups: [{{coveredResources: [{covered}], flavors: [{{name: f, resources: [{given}]}}]}}]}}"
    )
}

const QUEUE: &str = "v1beta2 ClusterQueue";
const FLAVOR: &str = "v1beta2 ResourceFlavor";

#[test]
#[rustfmt::skip]
fn each_fault_is_one_finding_with_its_field_and_fix() {
    let amount = |amount: &str| quotas("pods", &["pods"]).replace(", nominalQuota: 1G", amount);
    let cases = [
        ("v1alpha1 Topology", "spec: {levels: [{nodeLabel: rack}]}"),
        ("v1alpha1 ClusterQueue", "spec: {}"),
        ("v1 LocalQueue", "spec: {}"),
        ("v1beta2 Quota", "spec: {}"),
        ("v1beta2 MultikueueCluster", "spec: {}"),
        (QUEUE, "spec: {owner: me}"),
        (QUEUE, "spec: {withinClusterQueue: Never}"),
        (QUEUE, "spec: {coveredResources: [cpu]}"),
        (QUEUE, "spec: {labels: {a: b}}"),
        (QUEUE, "spec: {queueingStrategy: strictfifo}"),
        (QUEUE, "spec: {cohortName: Team_A}"),
        (QUEUE, "spec: {cohortName: ''}"),
        (QUEUE, "spec: {namespaceSelector: {matchExpressions: [{key: team, operator: In}]}}"),
        (QUEUE, "spec: {admissionChecksStrategy: {admissionChecks: [{name: dws}, {name: dws}]}}"),
        (QUEUE, "spec: {fairSharing: {weight: 1n}}"),
        ("v1beta1 ClusterQueue", "spec: {concurrentAdmissionPolicy: {}}"),
        (QUEUE, &quotas("a, b", &["a", "b", "b"])),
        (QUEUE, &quotas("a, b", &["a", "a"])),
        (QUEUE, &quotas("a, b, c", &["b", "c", "a"])),
        (QUEUE, &quotas("a, b, c", &["c", "a", "b"])),
        ("v1beta2 Cohort", &amount(", nominalQuota: 0.5")),
        ("v1beta2 Cohort", &amount("")),
        ("v1beta2 LocalQueue", "metadata: {name: a, namespace: team.a}"),
        (FLAVOR, "metadata: {name: Spot}"),
        (FLAVOR, "metadata: {name: a, labels: {owner: me@example.com}}"),
        (FLAVOR, "metadata: {name: a, annotations: {reviewed: true}}"),
        (FLAVOR, "status: {}"),
        (FLAVOR, "spec: {tolerations: [{key: k, operator: Gt, value: '1'}]}"),
        (FLAVOR, "spec: {tolerations: [{key: k, operator: exists}]}"),
        (FLAVOR, "spec: {tolerations: [{key: k, effect: ''}]}"),
        (FLAVOR, "spec: {nodeTaints: [{key: k, effect: NoSchedule}, {key: k, value: v, effect: NoSchedule}]}"),
        (FLAVOR, "spec: {nodeTaints: [{key: 'spot=true', effect: NoSchedule}]}"),
        (FLAVOR, "spec: {nodeTaints: [{key: k}]}"),
        ("v1beta2 Topology", "spec: {levels: []}"),
        ("v1beta2 Topology", "spec: {levels: [{nodeLabel: kubernetes.io/hostname}, {nodeLabel: rack}]}"),
        ("v1beta2 AdmissionCheck", "spec: {controllerName: c, retryDelayMinutes: 5}"),
        ("v1beta2 WorkloadPriorityClass", "spec: {value: 1}"),
        ("v1beta2 WorkloadPriorityClass", "value: 3000000000"),
        ("v1beta2 ProvisioningRequestConfig", "spec: {provisioningClassName: p, parameters: {seconds: 60}}"),
        ("v1beta2 MultiKueueConfig", "spec: {clusters: [east, east]}"),
        ("v1beta2 MultiKueueCluster", "spec: {kubeConfig: {location: east}}"),
        ("v1beta2 MultiKueueCluster", "spec: {clusterSource: {}}"),
        ("v1alpha1 FlavorPolicy", "spec: {owner: me}"),
    ];
    let mut text = String::new();
    for (head, rest) in cases {
        let found = denials(&object(head, rest));
        let [Finding { rule, field, message, help, .. }] = &found[..] else { panic!("{head} {rest}: {found:#?}") };
        writeln!(text, "# {head}, {rest}\n{rule}: {field}: {message}\nFix: {help}\n").unwrap();
    }
    insta::assert_snapshot!(text);
}

#[test]
#[rustfmt::skip]
fn what_a_supported_kueue_accepts_is_not_denied() {
    let amount = |amount: &str| quotas("cpu", &["cpu"]).replace(", nominalQuota: 1G", amount);
    let cases = [
        ("v1beta1 ClusterQueue", "spec: {cohort: all, admissionChecks: [dws], flavorFungibility: {whenCanBorrow: Borrow}}"),
        ("v1beta1 AdmissionCheck", "spec: {controllerName: c, retryDelayMinutes: 5}"),
        ("v1beta1 MultiKueueCluster", "spec: {kubeConfig: {location: east}}"),
        (QUEUE, &amount(", nominalQuota: 0.5")),
        (QUEUE, &amount("")),
        (QUEUE, "spec: {namespaceSelector: {matchLabels: {team: null}}}"),
        ("v1beta1 ClusterQueue", "spec: {admissionScope: {}}"),
        (QUEUE, "spec: {cohortName: null, preemption: null}, status: {pendingWorkloads: 0}"),
        (FLAVOR, "metadata: {generateName: spot-, namespace: Ignored, creationTimestamp: null}"),
        (FLAVOR, "spec: {nodeTaints: [{key: k, effect: NoSchedule}, {key: k, effect: NoExecute}]}"),
        ("v1alpha1 MachineFamily", "spec: {like: c6i, family: Mine_v1}"),
    ];
    for (head, rest) in cases {
        assert_eq!(denials(&object(head, rest)), [], "{head} {rest}");
    }
}

#[test]
fn what_a_newer_kueue_may_accept_passes_the_webhook_and_passes_check_on_request() {
    let nine_labels = Vec::from_iter((0..9).map(|n| format!("k{n}: v"))).join(", ");
    let cases = [
        object(QUEUE, "spec: {fieldOfALaterKueue: true}"),
        object(QUEUE, "spec: {queueingStrategy: RoundRobin}"),
        object("v1 ClusterQueue", "spec: {}"),
        object(FLAVOR, "spec: {tolerations: [{key: k, operator: Gt, value: '1'}]}"),
        object(FLAVOR, &format!("spec: {{nodeLabels: {{{nine_labels}}}}}")),
        object(FLAVOR, "spec: {topologyName: racks}"),
    ];
    let newer = || Settings { newer_kueue: true, ..Settings::default() };
    for yaml in cases {
        let found = denials(&yaml);
        assert!(matches!(&found[..], [only] if only.help.contains("--newer-kueue")), "{yaml}: {found:#?}");
        assert_eq!(denials_with(newer(), &yaml), [], "{yaml}");
        let reviewed = testing::validated(&testing::value(&yaml), None, &testing::cluster(""));
        assert!(reviewed.iter().all(|finding| finding.severity == Severity::Warn), "{yaml}: {reviewed:#?}");
    }
    assert_eq!(denials_with(newer(), &object(QUEUE, "spec: {cohortNme: all}")).len(), 1, "a slip is still denied");
}

#[test]
fn an_update_is_held_to_the_stored_object() {
    let faulty_fields = |head: &str, stored: &str, new: &str| {
        let new = object(head, new);
        let mut item = load_yaml(Purpose::Check, Settings::default(), &new).items.remove(0);
        assert_eq!(item.malformed, []);
        let stored = testing::objects(&object(head, stored)).pop();
        super::check(&mut item, &testing::documents(&new)[0].json, stored.as_ref(), &Settings::default());
        Vec::from_iter(item.malformed.iter().map(|finding| finding.field.to_string())).join(" ")
    };
    let local = |queue| format!("spec: {{clusterQueue: {queue}}}");
    assert_eq!(faulty_fields("v1beta2 LocalQueue", &local("a"), &local("b")), "spec.clusterQueue");
    assert_eq!(faulty_fields("v1beta2 LocalQueue", &local("a"), &local("a")), "");
    let flavor = |pool, rest| format!("spec: {{nodeLabels: {{pool: {pool}}}, {rest}}}");
    assert_eq!(faulty_fields(FLAVOR, &flavor("a", ""), &flavor("b", "topologyName: t")), "");
    assert_eq!(
        faulty_fields(FLAVOR, &flavor("a", "topologyName: t"), &flavor("b", "topologyName: t")),
        "spec.nodeLabels"
    );
    // Kueue writes a queue's amounts again only when the queue is created.
    let half = quotas("cpu", &["cpu"]).replace("1G", "0.5");
    assert_eq!(faulty_fields(QUEUE, &half, &half), "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota");
}
