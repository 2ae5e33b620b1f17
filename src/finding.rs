//! Findings: what the rules report about an object.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::k8s::{FieldPath, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warn,
    Deny,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warn => "warn",
            Self::Deny => "deny",
        }
    }
}

/// Names the Kubernetes object that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ObjectRef {
    pub kind: Name,
    pub namespace: Option<Name>,
    pub name: Name,
}

impl Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// One fault in one object. Its texts hold no control characters, except for the line breaks in `help`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub object: ObjectRef,
    pub field: FieldPath,
    /// What is wrong and what will happen to jobs, on one line, without a closing full stop.
    pub message: String,
    /// The fix. Its first line is enough alone; any further lines are an example.
    pub help: String,
    /// The flavors, resources or cohorts involved.
    #[serde(skip)]
    pub names: Vec<Name>,
    /// Set on a warning that tells what a FlavorPolicy with `mode: Audit` would do.
    pub audit_only: Option<AuditOnly>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AuditOnly {
    pub policy: Name,
    /// The severity that the finding would have if the policy were enforced.
    pub severity: Severity,
}

impl Finding {
    /// The severity that the finding would have if no policy were only auditing.
    pub fn severity_if_enforced(&self) -> Severity {
        self.audit_only.as_ref().map_or(self.severity, |audit| audit.severity)
    }

    /// The parts that identify a finding. They stay the same when an edit only moves the field or changes the figures.
    pub fn identity(&self) -> (&'static str, &ObjectRef, &[Name]) {
        (self.rule, &self.object, &self.names)
    }
}
