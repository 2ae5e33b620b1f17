//! An object that cannot be decoded. There is nothing to check: whoever fails to read one reports it.

use super::report::Draft;
use super::{Group, Report, Rule};
use crate::finding::Severity;
use crate::metadata::ParseError;

pub const RULE: Rule = Rule {
    id: "invalid-object",
    group: Group::Any,
    severity: Severity::Deny,
    fixed: true,
    summary: "A field has the wrong type, so the object cannot be read",
    docs: include_str!("invalid_object.md"),
    checks: &[],
};

pub(super) fn report<'r>(error: &ParseError, report: &'r mut Report<'_>) -> &'r mut Draft {
    let (problem, help) = match error.message.split_once(" is not a quantity: ") {
        Some((amount, advice)) => (format!("{amount} is not a quantity"), advice),
        None if error.message.ends_with("flavorguard's limit") => {
            (error.message.clone(), "split it into smaller objects")
        }
        None if error.message.ends_with("expected a string") => (error.message.clone(), "put the value in quotes"),
        None => (error.message.clone(), "give the field a value of the kind that is expected"),
    };
    report.at(error.field.clone(), format!("{problem}, so the cluster refuses this object and no job can use it"), help)
}
