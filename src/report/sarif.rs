//! Findings as SARIF 2.1.0, which code-scanning services take in.

use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Entry, Report, level, standalone};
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
    let mut location =
        json!({"logicalLocations": [{"fullyQualifiedName": finding.object.to_string(), "kind": "resource"}]});
    if let Some(position) = position {
        location["physicalLocation"] = physical(&position.file, Some(position.line), position.columns());
    }
    json!({
        "ruleId": finding.rule,
        "level": level(finding.severity),
        "message": {"text": standalone(finding)},
        "locations": [location],
    })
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
