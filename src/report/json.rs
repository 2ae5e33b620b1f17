//! Findings for scripts. Every field is always present, as null where it does not apply.

use serde_json::{Value, json};

use super::{Entry, Report};

pub(super) fn render(report: &Report<'_>) -> Value {
    let errors = report.errors.iter();
    let errors =
        errors.map(|error| json!({"file": error.file, "line": error.line, "message": error.cause.to_string()}));
    json!({"findings": Value::from_iter(report.entries.iter().map(finding)), "errors": Value::from_iter(errors)})
}

pub fn finding(Entry { finding, position }: &Entry) -> Value {
    json!({
        "rule": finding.rule,
        "severity": finding.severity,
        "object": finding.object,
        "field": finding.field,
        "message": finding.message,
        "help": finding.help,
        "audit_only": finding.audit_only,
        "file": position.as_ref().map(|position| &position.file),
        "line": position.as_ref().map(|position| position.line),
    })
}
