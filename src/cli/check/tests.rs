//! Tests that `check` and the webhook agree. The webhook reviews each object with all the others in place.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use clap::Parser;
use serde_json::Value;

use super::*;
use crate::admission::{self, Review};
use crate::catalog::Catalog;
use crate::cli::{Cli, Command};
use crate::dev::testing;
use crate::finding::Finding;
use crate::manifest::Document;
use crate::snapshot::{Kind, Object, Settings, Snapshot};

fn files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let files: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "yaml"))
        .collect();
    assert!(!files.is_empty(), "{folder}");
    files
}

fn by_check(paths: &[PathBuf]) -> Vec<Finding> {
    let args = ["flavorguard", "check"].map(PathBuf::from);
    let Command::Check(args) = Cli::parse_from(args.iter().chain(paths)).command else { unreachable!() };
    findings(&args.input.load().unwrap()).into_iter().map(|(_, finding)| finding).collect()
}

/// Calls both webhooks in turn, as the API server does, and returns the findings of the validating one.
fn create(mut object: Value, cluster: &Snapshot) -> Vec<Finding> {
    let body = testing::review_body(&object, None, "tenant");
    let first = Review::parse(&body).unwrap();
    let response: Value = serde_json::from_slice(&admission::mutate(&first, cluster).to_json(&first)).unwrap();
    if let Some(patch) = response["response"]["patch"].as_str() {
        let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut object, &patch).unwrap();
    }
    admission::validate(&Review::parse(&testing::review_body(&object, None, "tenant")).unwrap(), cluster).findings
}

/// Returns the webhook's findings on each reviewed object itself, and its findings on the other objects that one
/// affects.
fn by_webhook(paths: &[PathBuf]) -> (Vec<Finding>, Vec<Finding>) {
    let documents: Vec<_> =
        paths.iter().flat_map(|path| testing::documents(&fs::read_to_string(path).unwrap())).collect();
    let (mut own, mut effects) = (Vec::new(), Vec::new());
    let kind_of = |document: &Document| match document.kind.as_str() {
        "ConfigMap" => Some(Kind::Configuration),
        kind => Kind::of(&document.api_version, kind),
    };
    // No webhook is registered for the background kinds.
    for last in documents.iter().filter(|document| !kind_of(document).is_some_and(Kind::is_background)) {
        let mut cluster = Snapshot::new(Catalog::builtin(), Settings::default());
        for other in documents.iter().filter(|other| !std::ptr::eq(*other, last)) {
            if let Some(kind) = kind_of(other) {
                cluster.insert(Object::parse(kind, &other.json).unwrap());
            }
        }
        let object: Value = serde_json::from_str(&last.json).unwrap();
        for finding in create(object.clone(), &cluster) {
            let is_own = finding.object.kind == last.kind && object["metadata"]["name"] == *finding.object.name;
            if is_own { own.push(finding) } else { effects.push(finding) }
        }
    }
    (own, effects)
}

#[track_caller]
fn agreed(paths: &[PathBuf]) -> Vec<Finding> {
    let (offline, (own, effects)) = (by_check(paths), by_webhook(paths));
    assert_eq!(offline, own, "{paths:?}");
    for effect in effects {
        let covers = |found: &Finding| found.identity() == effect.identity() && found.severity >= effect.severity;
        assert!(offline.iter().any(covers), "{paths:?}: only the webhook finds {effect:?}");
    }
    offline
}

#[test]
fn check_and_the_webhook_agree_on_every_misconfiguration() {
    for path in files("tests/misconfigurations") {
        let text = fs::read_to_string(&path).unwrap();
        let expected = text.lines().next().unwrap().strip_prefix("# expect: ").unwrap();
        let found = agreed(std::slice::from_ref(&path));
        let found: Vec<_> =
            found.iter().map(|finding| format!("{} {}", finding.severity.name(), finding.rule)).collect();
        assert!(found.iter().any(|finding| finding == expected), "{path:?} has only {found:?}");
    }
}

/// Whether `found` is what one line of a case's opening comment asks for. Any other line asks for nothing.
///
/// `# expect: says A B` asks for a finding of either rule, `# expect: without A` for none of that rule and no denial,
/// and `# expect: clean` for no finding. `# mentions: TEXT` asks for a finding whose message or fix holds the text.
fn meets(line: &str, found: &[Finding]) -> bool {
    if let Some(text) = line.strip_prefix("# mentions: ") {
        return found.iter().any(|finding| finding.message.contains(text) || finding.help.contains(text));
    }
    let Some(expected) = line.strip_prefix("# expect: ") else { return true };
    let words: Vec<&str> = expected.split_whitespace().collect();
    assert!(words[1..].iter().all(|id| crate::rules::rule(id).is_some()), "{line}: there is no such rule");
    let has_rule = found.iter().any(|finding| words[1..].contains(&finding.rule));
    match words[0] {
        "says" => has_rule,
        "without" => !has_rule && found.iter().all(|finding| finding.severity != Severity::Deny),
        "clean" => found.is_empty(),
        other => panic!("a case cannot expect `{other}`"),
    }
}

#[test]
fn check_and_the_webhook_give_every_case_its_answer() {
    let mut wrong = Vec::new();
    for path in files("tests/cases/rules") {
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.starts_with("# expect: "), "{path:?} expects nothing");
        let found = agreed(std::slice::from_ref(&path));
        let comment = text.lines().take_while(|line| line.starts_with('#'));
        wrong.extend(comment.filter(|line| !meets(line, &found)).map(|line| format!("{path:?}: {line}: {found:#?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn check_and_the_webhook_agree_on_every_example() {
    assert_eq!(agreed(&files("examples/good")), []);
    for path in files("examples/refused") {
        let found = agreed(std::slice::from_ref(&path));
        assert!(found.iter().any(|finding| finding.severity == Severity::Deny), "{path:?}");
    }
}
