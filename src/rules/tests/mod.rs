//! The rules' tests. This file runs the examples in the manuals and whole files; its modules hold tables of cases.

mod capacity;
mod coupling;
mod fixes;
mod ordering;
mod policies;
mod quota;
mod setup;
mod updates;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::{RULES, unreadable};
use crate::admission::{own_findings, submit};
use crate::dev::testing::{cluster, documents};
use crate::finding::{Finding, Severity};
use crate::manifest::Document;
use crate::snapshot::{Key, Kind, Object};
use crate::workload::WorkloadKind;

/// Returns the findings on each of `checked`, as if it were created last, with the rest and `beside` in place.
fn findings_beside(checked: &[Document], beside: &[Document]) -> Vec<Finding> {
    let kind = |document: &Document| Kind::of(&document.api_version, &document.kind);
    let mut cluster = cluster("");
    for object in
        beside.iter().chain(checked).filter_map(|document| Object::parse(kind(document)?, &document.json).ok())
    {
        cluster.insert(object);
    }
    let check = |document: &Document| match (kind(document), WorkloadKind::of(&document.api_version, &document.kind)) {
        (Some(kind), _) => match Object::parse(kind, &document.json) {
            Ok(object) => own_findings(&object, &cluster),
            Err(error) => vec![unreadable(Key::new(kind, None, "example").reference(), &error)],
        },
        (_, Some(kind)) => submit(kind, &document.json, "default", &cluster).unwrap().findings,
        _ => Vec::new(),
    };
    checked.iter().flat_map(check).collect()
}

fn findings(yaml: &str) -> Vec<Finding> {
    findings_beside(&documents(yaml), &[])
}

/// Summarises findings as `deny quota-unit, warn slower-fallback`.
fn verdicts(findings: &[Finding]) -> String {
    let mut verdicts: Vec<_> =
        findings.iter().map(|finding| format!("{} {}", finding.severity.name(), finding.rule)).collect();
    verdicts.sort();
    verdicts.join(", ")
}

fn render(title: &str, findings: &[Finding]) -> String {
    let mut text = format!("# {title}\n");
    for Finding { severity, rule, object, field, message, help, .. } in findings {
        assert!(!field.segments().is_empty() && !help.is_empty() && !message.ends_with('.'), "{title}: {message}");
        let help = help.replace('\n', "\n    ");
        writeln!(text, "{} {rule}: {object}: {field}\n  {message}\n  Fix: {help}", severity.name()).unwrap();
    }
    text + "\n"
}

/// Checks that each case has exactly its verdicts, and returns the messages to snapshot.
#[track_caller]
fn run(cases: Vec<(&str, setup::Setup, &str)>) -> String {
    let (mut text, mut wrong) = (String::new(), String::new());
    for (title, setup, expected) in cases {
        let findings = findings(&setup.yaml());
        if verdicts(&findings) != expected {
            wrong += &render(&format!("{title}: expected [{expected}]"), &findings);
        } else if !findings.is_empty() {
            text += &render(title, &findings);
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    text
}

fn example<'a>(docs: &'a str, heading: &str) -> &'a str {
    let (_, section) = docs.split_once(&format!("\n## {heading}\n")).unwrap();
    section.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0
}

#[test]
fn every_bad_example_breaks_its_rule() {
    let mut text = String::new();
    for rule in RULES {
        let mut found = findings(example(rule.docs, "Bad"));
        found.retain(|finding| finding.rule == rule.id);
        assert!(found.iter().any(|finding| finding.severity >= rule.severity), "{}: {found:#?}", rule.id);
        text += &render(rule.id, &found);
    }
    insta::assert_snapshot!(text);
}

#[test]
fn every_good_example_breaks_no_rule() {
    let found = RULES.iter().map(|rule| (rule, findings(example(rule.docs, "Good"))));
    // A workload's example may need a queue that is itself worth a warning.
    let faulty = found.filter(|(rule, found)| {
        found.iter().any(|one| {
            rule.family != super::RuleFamily::Workloads || one.rule == rule.id || one.severity == Severity::Deny
        })
    });
    let text: String = faulty.map(|(rule, found)| render(rule.id, &found)).collect();
    assert!(text.is_empty(), "{text}");
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")).collect();
    assert!(!files.is_empty(), "{} holds no YAML", folder.display());
    files
}

#[test]
fn every_misconfiguration_gets_the_finding_on_its_first_line_in_either_api_version() {
    let mut text = String::new();
    for path in yaml_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/misconfigurations")) {
        let yaml = std::fs::read_to_string(&path).unwrap();
        let expected = yaml.lines().next().unwrap().strip_prefix("# expect: ").unwrap();
        let found = findings(&yaml);
        assert!(verdicts(&found).contains(expected), "{}", render(&path.to_string_lossy(), &found));
        assert_eq!(verdicts(&found).contains("deny"), expected.starts_with("deny"), "{}", path.display());
        let older = yaml.replace("/v1beta2", "/v1beta1").replace("cohortName:", "cohort:");
        assert_eq!(verdicts(&findings(&older)), verdicts(&found), "{}", path.display());
        text += &render(&path.file_name().unwrap().to_string_lossy(), &found);
    }
    insta::assert_snapshot!(text);
}

#[test]
#[ignore = "needs PUBLIC_SETUPS, a folder of other people's Kueue files"]
fn no_public_setup_is_denied() {
    let folder = std::env::var_os("PUBLIC_SETUPS").expect("this test needs PUBLIC_SETUPS");
    let files = yaml_files(Path::new(&folder));
    let read = |path: &PathBuf| documents(&std::fs::read_to_string(path).unwrap());
    let mut counts: BTreeMap<_, usize> = BTreeMap::new();
    for path in &files {
        // Files in one folder are often alternatives, which share only their flavors.
        let siblings = files.iter().filter(|other| other.parent() == path.parent()).flat_map(read);
        let flavors: Vec<_> = siblings.filter(|document| document.kind == "ResourceFlavor").collect();
        let found = findings_beside(&read(path), &flavors);
        let text = render(&path.to_string_lossy(), &found);
        assert!(found.iter().all(|finding| finding.severity == Severity::Warn), "{text}");
        if !found.is_empty() {
            print!("{text}");
        }
        found.iter().for_each(|finding| *counts.entry(finding.rule).or_default() += 1);
    }
    println!("warnings in {} files: {counts:?}", files.len());
}
