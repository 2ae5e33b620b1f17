//! A verdict, and the response that carries it.
//!
//! kubectl shows a denial's causes when one object fails and its message when several do, never both, and neither with
//! the webhook's name. So the causes and the message must each be complete alone.

use std::collections::BTreeMap;
use std::fmt::Write;

use base64::Engine;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::review::{API_VERSION, Review};
use crate::finding::{Finding, Severity};
use crate::rules;
use crate::snapshot::Key;
use crate::text::{printable, shortened};

/// Past this many characters in all, the API server cuts every warning short.
const WARNINGS_BUDGET: usize = 4096;
/// How many denials a response lists. More would scroll the first ones away, and `check` lists them all.
const MAX_DENIALS: usize = 50;

/// The outcome of a review. The request is allowed unless a finding denies it.
#[derive(Debug, Default)]
pub struct Decision {
    pub findings: Vec<Finding>,
    /// A JSON Patch, as JSON.
    pub patch: Option<Vec<u8>>,
    /// Whether the decision denies, or depends on an object that the snapshot lacks. The server then confirms it
    /// against the live cluster, if there is one.
    pub needs_live_read: bool,
    /// An object that no watch keeps and that could change the decision. The server reads it even if it needs no other
    /// live read.
    pub unwatched: Option<Key>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResponseEnvelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

impl Decision {
    pub fn allowed(&self) -> bool {
        self.denials().next().is_none()
    }

    fn denials(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Deny)
    }

    /// Returns the whole AdmissionReview to send back.
    pub fn to_json(&self, review: &Review) -> Vec<u8> {
        let response = Response {
            uid: &review.uid,
            allowed: self.allowed(),
            status: (!self.allowed()).then(|| self.status(review)),
            patch_type: self.patch.as_ref().map(|_| "JSONPatch"),
            patch: self.patch.as_deref().and_then(base64_string),
            warnings: self.warnings(review),
            audit_annotations: self.audit_annotations(),
        };
        let mut body = Vec::with_capacity(256 + response.patch.as_ref().map_or(0, |patch| patch.get().len()));
        // Strings and maps with string keys always serialize.
        let _ = serde_json::to_writer(
            &mut body,
            &ResponseEnvelope { api_version: API_VERSION, kind: "AdmissionReview", response },
        );
        body
    }

    /// Returns the Status of a denial, which lists the findings both in its message and as its causes.
    fn status(&self, review: &Review) -> Value {
        let mut message = format!("flavorguard refused {}:", printable(&review.reference().to_string()));
        let mut causes = Vec::new();
        for finding in self.denials().take(MAX_DENIALS) {
            let field = place(finding, review);
            let text = format!(
                "{} [flavorguard {}]\n  Fix: {}",
                finding.message,
                finding.rule,
                finding.help.replace('\n', "\n    ")
            );
            let _ = write!(message, "\n* {field}: {text}");
            causes.push(json!({"reason": "FieldValueInvalid", "field": field, "message": text}));
        }
        let more = self.denials().count().saturating_sub(MAX_DENIALS);
        if more > 0 {
            let text = format!("{more} more findings; `flavorguard check` lists them all");
            let _ = write!(message, "\n* {text}");
            causes.push(json!({"reason": "FieldValueInvalid", "field": "spec", "message": text}));
        }
        let details =
            json!({"group": review.kind.group, "kind": review.kind.kind, "name": review.name, "causes": causes});
        json!({"status": "Failure", "code": 422, "reason": "Invalid", "message": message, "details": details})
    }

    /// Returns a line for each warning, and for each denial that Kueue would make too. kubectl may show only Kueue's
    /// terser denial, so ours is repeated as a warning.
    fn warnings(&self, review: &Review) -> Vec<String> {
        let repeated = |finding: &Finding| rules::rule(finding.rule).is_some_and(|rule| rule.fixed);
        let findings: Vec<_> =
            self.findings.iter().filter(|finding| finding.severity == Severity::Warn || repeated(finding)).collect();
        let (mut warnings, mut used) = (Vec::new(), 0);
        for finding in &findings {
            let fix = finding.help.lines().next().unwrap_or_default();
            let object = printable(&finding.object.to_string()).into_owned();
            let field = printable(&finding.field.to_string()).into_owned();
            let line = format!(
                "{object}: {field}: {}. Fix: {} [flavorguard {}]",
                shortened(&finding.message, 900),
                shortened(fix, 700),
                finding.rule
            );
            // Some room stays for the closing line and for Kueue's own warnings.
            used += line.chars().count();
            if used > WARNINGS_BUDGET - 512 {
                let more = findings.len() - warnings.len();
                let object = printable(&review.reference().to_string()).into_owned();
                warnings.push(format!(
                    "{}: {more} more findings; `flavorguard check` lists them all",
                    shortened(&object, 150)
                ));
                break;
            }
            warnings.push(line);
        }
        warnings
    }

    /// Returns the ids of the rules that denied and warned. Users' text is kept out of the audit log.
    fn audit_annotations(&self) -> BTreeMap<&'static str, String> {
        let mut annotations = BTreeMap::new();
        for (key, severity) in [("denied", Severity::Deny), ("warned", Severity::Warn)] {
            let findings = self.findings.iter().filter(|finding| finding.severity == severity);
            let mut ids: Vec<&str> = findings.map(|finding| finding.rule).collect();
            ids.sort_unstable();
            ids.dedup();
            if !ids.is_empty() {
                annotations.insert(key, ids.join(","));
            }
        }
        annotations
    }
}

/// Encodes `bytes` as a ready-made JSON string. Base64 needs no escapes, and having serde look for them is slow.
fn base64_string(bytes: &[u8]) -> Option<Box<RawValue>> {
    RawValue::from_string(format!("\"{}\"", base64::engine::general_purpose::STANDARD.encode(bytes))).ok()
}

/// Returns the path of the finding's field, with the finding's object before it unless that object is under review.
fn place(finding: &Finding, review: &Review) -> String {
    let own = finding.object.kind == review.kind.kind && (finding.object.name == review.name || review.name.is_empty());
    let place = if own { finding.field.to_string() } else { format!("{}: {}", finding.object, finding.field) };
    printable(&place).into_owned()
}
