//! Findings as SARIF 2.1.0, which code-scanning services take in.

use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Entry, Report, level, standalone};
use crate::finding::ObjectRef;
use crate::manifest;
use crate::rules::{RULES, Rule};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn render(report: &Report<'_>) -> Value {
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(RULES.iter().map(|rule| descriptor(rule))),
            }},
            "invocations": [{
                "executionSuccessful": report.errors.is_empty(),
                "toolExecutionNotifications": Value::from_iter(report.errors.iter().map(notification)),
            }],
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(report.entries.iter().map(result)),
        }],
    })
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "help": {"text": rule.docs, "markdown": rule.docs},
        "defaultConfiguration": {"level": level(rule.severity)},
    })
}

fn result(Entry { finding, position }: &Entry) -> Value {
    let physical = match position {
        Some(position) => physical(&position.file, Some(position.line), position.columns()),
        None => physical(&path_in_cluster(&finding.object), Some(1), None),
    };
    let logical = json!({"fullyQualifiedName": finding.object.to_string(), "kind": "resource"});
    let location = json!({"logicalLocations": [logical], "physicalLocation": physical});
    json!({
        "ruleId": finding.rule,
        "level": level(finding.severity),
        "message": {"text": standalone(finding)},
        "locations": [location],
    })
}

/// Stands in for the file of a stored object, since code-scanning services refuse a result that names none.
fn path_in_cluster(ObjectRef { kind, namespace, name }: &ObjectRef) -> String {
    match namespace {
        Some(namespace) => format!("cluster/namespaces/{namespace}/{kind}/{name}"),
        None => format!("cluster/{kind}/{name}"),
    }
}

fn notification(error: &manifest::Error) -> Value {
    json!({
        "level": "error",
        "message": {"text": error.cause.to_string()},
        "locations": [{"physicalLocation": physical(&error.file, error.line, None)}],
    })
}

fn physical(file: &str, line: Option<usize>, columns: Option<Range<usize>>) -> Value {
    let scheme = if Path::new(file).has_root() { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&file.replace(MAIN_SEPARATOR, "/"), ESCAPED_IN_PATH));
    let mut location = json!({"artifactLocation": {"uri": uri}});
    match (line, columns) {
        (Some(line), Some(columns)) => {
            location["region"] = json!({"startLine": line, "startColumn": columns.start, "endColumn": columns.end});
        }
        (Some(line), None) => location["region"] = json!({"startLine": line}),
        (None, _) => {}
    }
    location
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::input::{self, Purpose};
    use crate::snapshot::Settings;

    /// The log for a queue and a Job that are refused, once as objects of a file and once as stored ones, and for a file
    /// that cannot be read.
    fn log() -> Value {
        let examples = ["flavor-below-baseline", "no-acceptable-flavor"].map(|name| {
            std::fs::read_to_string(format!("{}/examples/refused/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap()
        });
        let input = input::load_yaml(Purpose::Check, Settings::default(), &examples.join("\n---\n"));
        let in_file = input::findings(&input);
        let stored = in_file.iter().map(|(_, finding)| (None, finding.clone()));
        let entries = Entry::locate(in_file.iter().cloned().chain(stored).collect());
        let errors =
            [manifest::Error { file: "/a b/ü.yaml".to_owned(), line: None, cause: manifest::Cause::Template }];
        render(&Report { entries, errors: &errors, checked: 2, stopped_queues: 0 })
    }

    #[test]
    fn a_stored_object_has_a_path_and_a_line_like_any_other() {
        let log = log();
        let places = log["runs"][0]["results"].as_array().unwrap().iter().map(|result| {
            let place = &result["locations"][0]["physicalLocation"];
            assert!(place["region"]["startLine"].as_u64() >= Some(1), "{result}");
            place["artifactLocation"]["uri"].as_str().unwrap()
        });
        let places: Vec<&str> = places.collect();
        assert!(places.contains(&"test.yaml") && places.contains(&"cluster/ClusterQueue/slow-fallback"), "{places:?}");
        assert!(places.iter().any(|place| place.starts_with("cluster/namespaces/default/Job/")), "{places:?}");
    }

    #[test]
    #[ignore = "needs SARIF_TOOLS"]
    fn the_log_is_valid_by_the_sarif_schema() {
        let tools = Path::new(&std::env::var_os("SARIF_TOOLS").unwrap()).to_owned();
        let validate = |log: &Value| {
            let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
            std::fs::write(&file, log.to_string()).unwrap();
            let mut command = Command::new(tools.join("bin/check-jsonschema"));
            command.arg("--schemafile").arg(tools.join("sarif-2.1.0.json")).arg(file.path()).output().unwrap()
        };
        let mut log = log();
        let output = validate(&log);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));

        log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] = "a b".into();
        assert!(!validate(&log).status.success(), "the validator takes a space in a URI");
    }
}
