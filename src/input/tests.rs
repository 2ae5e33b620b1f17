//! The loader on YAML text, for each purpose.

use super::*;

const FLAVOR: &str = "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {name: spot}\n";
const POD_SPEC: &str = "spec: {template: {spec: {containers: [{name: main}]}}}\n";

fn mixed() -> String {
    let makes_pods =
        |api_version, kind| format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a}}\n{POD_SPEC}");
    let objects = [makes_pods("batch/v1", "Job"), makes_pods("apps/v1", "DaemonSet"), makes_pods("x.dev/v1", "Batch")];
    format!("{FLAVOR}{}", objects.concat())
}

fn loaded(purpose: Purpose, yaml: &str) -> (Result<Input, String>, Vec<Notice>) {
    let mut notices = Notices::default();
    let input = load(purpose, LoadOptions::of_text(yaml), &mut notices);
    (input.map_err(|error| error.to_string()), notices.0)
}

#[test]
fn every_purpose_fills_the_snapshot_and_keeps_only_what_it_needs() {
    let cases: [(_, &[&str], &[&str]); 3] = [
        (Purpose::Check, &["ResourceFlavor", "Job", "DaemonSet"], &[]),
        (Purpose::Plan, &[], &["Job", "DaemonSet"]),
        (Purpose::Serve, &[], &[]),
    ];
    for (purpose, items, pod_sources) in cases {
        let input = load_yaml(purpose, Settings::default(), &mixed());
        assert!(input.snapshot.flavor("spot").is_some(), "{purpose:?}");
        assert_eq!(Vec::from_iter(input.items.iter().map(|item| item.object.kind.as_str())), items);
        assert_eq!(Vec::from_iter(input.pod_sources.iter().map(|source| source.kind.as_str())), pod_sources);
    }
}

#[test]
fn a_plan_names_the_unknown_kinds_that_have_pods() {
    let note = "test.yaml:15: the pods of the unknown kind Batch are not counted";
    assert_eq!(loaded(Purpose::Plan, &mixed()).1, [Notice::Note(note.to_owned())]);
    assert_eq!(loaded(Purpose::Check, &mixed()).1, []);
}

#[test]
fn a_plan_warns_of_an_object_that_it_cannot_read() {
    let yaml = "{apiVersion: v1, kind: Namespace, metadata: {name: team, annotations: [c6i]}}";
    let notices = loaded(Purpose::Plan, yaml).1;
    let [Notice::Warning(warning)] = &notices[..] else { panic!("{notices:?}") };
    assert!(warning.starts_with("test.yaml:1: the plan leaves out Namespace team, and any baseline"), "{warning}");
    assert_eq!(loaded(Purpose::Check, yaml).1, []);
}

#[test]
fn a_broken_file_ends_every_purpose_but_checking() {
    let yaml = format!("{FLAVOR}---\n]");
    let (checked, notices) = loaded(Purpose::Check, &yaml);
    let checked = checked.unwrap();
    let error = checked.errors[0].to_string();
    assert_eq!((checked.items.len(), notices), (1, vec![Notice::Error(error.clone())]));
    for purpose in [Purpose::Plan, Purpose::Serve] {
        assert_eq!(loaded(purpose, &yaml).0.err(), Some(error.clone()), "{purpose:?}");
    }
}

#[test]
fn an_unreadable_object_keeps_the_server_from_starting() {
    let error = loaded(Purpose::Serve, &format!("{FLAVOR}spec: {{nodeTaints: 3}}")).0.err().unwrap();
    assert!(error.starts_with("test.yaml:1: spec.nodeTaints: "), "{error}");
}

#[test]
fn a_placeholder_is_found_in_the_faulty_field_whatever_the_finding_says() {
    let queue = |spec: &str| {
        format!("apiVersion: kueue.x-k8s.io/v1beta2\nkind: ClusterQueue\nmetadata: {{name: a}}\nspec:\n  {spec}\n")
    };
    let cases = [
        ("a value that the finding quotes", queue("stopPolicy: ${POLICY}"), Some(5)),
        ("a value that the finding cuts short", queue(&format!("stopPolicy: {}-${{N}}", "x".repeat(90))), Some(5)),
        ("a value that the finding does not quote", FLAVOR.replace("v1beta2", "${VERSION}"), Some(1)),
        ("a key", queue("resourceGroups: [{'${KEY}': 1}]"), Some(5)),
        (
            "a field that has no fault",
            queue("{stopPolicy: Held, namespaceSelector: {matchLabels: {team: '${TEAM}'}}}"),
            None,
        ),
    ];
    for (name, yaml, line) in cases {
        let input = load_yaml(Purpose::Check, Settings::default(), &yaml);
        let template = input.errors.iter().find(|error| matches!(error.cause, manifest::Cause::Template));
        assert_eq!(template.and_then(|error| error.line), line, "{name}");
        assert_eq!(input.items.is_empty(), line.is_some(), "{name}");
    }
}

#[test]
fn a_version_needs_all_of_its_numbers() {
    let is_refused = |version| {
        let settings = Settings { newer_kueue: true, ..Settings::default() };
        let input = load_yaml(Purpose::Check, settings, &FLAVOR.replace("v1beta2", version));
        !input.items[0].malformed.is_empty()
    };
    assert_eq!(["v1", "v1beta3", "v2alpha1"].map(is_refused), [false; 3]);
    assert_eq!(["v1beta", "vbeta1", "1beta2", "v1Beta2", "v1beta2025"].map(is_refused), [true; 5]);
}
