//! The warnings of FlavorPolicies with `mode: Audit`. Each is enforced alone, the verdict is reached again, and what is
//! new in it becomes a warning. So an Audit policy never takes a finding away or makes one milder.

use smol_str::format_smolstr;

use super::known::Known;
use crate::finding::{AuditOnly, Finding, Severity};
use crate::k8s::Name;
use crate::kueue::ClusterQueue;
use crate::snapshot::Snapshot;
use crate::text::printable;

/// What an enforced policy would refuse.
#[derive(Clone, Copy)]
pub(super) enum Refusable {
    NewObject,
    Update,
}

/// Adds to `findings` what each Audit policy would add to them. `queue` is the queue that the findings are about, if
/// they are about one. `decide` gives the findings in a cluster where the named policy is enforced.
pub(super) fn add_warnings(
    findings: &mut Vec<Finding>,
    queue: Option<&ClusterQueue>,
    refusable: Refusable,
    cluster: &Snapshot,
    decide: impl Fn(&Name, &Snapshot) -> Vec<Finding>,
) {
    if !cluster.has_audit_policies() {
        return;
    }
    let known = Known::new(findings);
    let mut warnings = Vec::new();
    for policy in cluster.audit_policies().filter(|policy| queue.is_none_or(|queue| policy.selects(queue))) {
        let name = &policy.metadata.name;
        let added = decide(name, &cluster.enforcing([policy])).into_iter().filter(|finding| !known.covers(finding));
        warnings.extend(added.map(|finding| as_warning(finding, name, refusable)));
    }
    findings.extend(warnings);
}

fn as_warning(mut finding: Finding, policy: &Name, refusable: Refusable) -> Finding {
    let refusal = match (finding.severity, refusable) {
        (Severity::Warn, _) => String::new(),
        (Severity::Deny, Refusable::NewObject) => {
            format!("a new {} like this would be refused, because ", finding.object.kind)
        }
        (Severity::Deny, Refusable::Update) => "this change would be refused, because ".to_owned(),
    };
    finding.message =
        format!("audit only, as if FlavorPolicy {} were enforced: {refusal}{}", printable(policy), finding.message);
    // The same fault under two policies, or with and without one, is two findings.
    finding.names.push(format_smolstr!("#audit of {policy}"));
    finding.names.sort();
    let audit_only = Some(AuditOnly { policy: policy.clone(), severity: finding.severity });
    Finding { severity: Severity::Warn, audit_only, ..finding }
}
