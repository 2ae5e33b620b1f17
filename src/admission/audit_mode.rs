//! The warnings of FlavorPolicies with `mode: Audit`. Each is enforced alone, the verdict is reached again, and what is
//! new in it becomes a warning. So an Audit policy never takes a finding away or makes one milder.

use smol_str::format_smolstr;

use super::known::Known;
use crate::finding::{AuditOnly, Finding, Severity};
use crate::k8s::Name;
use crate::kueue::ClusterQueue;
use crate::rules;
use crate::snapshot::{Object, Policy, Snapshot};
use crate::text::printable;

/// What an enforced policy would refuse.
#[derive(Clone, Copy)]
pub(super) enum Refusable {
    NewObject,
    Update,
}

/// Adds to the `findings` on a workload what each Audit policy would add to them. `queue` is the workload's queue, if that
/// is known. `decide` gives the findings in a cluster where the named policy is enforced.
pub(super) fn add_warnings(
    findings: &mut Vec<Finding>,
    queue: Option<&ClusterQueue>,
    refusable: Refusable,
    cluster: &Snapshot,
    decide: impl Fn(&Name, &Snapshot) -> Vec<Finding>,
) {
    let policies = || match queue {
        Some(_) => cluster.stored_policies_for(queue).collect(),
        // A missing queue may turn out to be one that any of them selects.
        None => cluster.audit_policies().collect(),
    };
    add_warnings_of(policies, findings, refusable, cluster, decide);
}

/// As [`add_warnings`], for the `findings` on a queue, a flavor or another `object` that is no workload.
pub(super) fn add_object_warnings(findings: &mut Vec<Finding>, object: &Object, cluster: &Snapshot) {
    let decide = |_: &Name, enforcing: &Snapshot| rules::object_findings(object, enforcing);
    add_warnings_of(|| cluster.stored_policies_over(object), findings, Refusable::NewObject, cluster, decide);
}

fn add_warnings_of<'a>(
    policies: impl FnOnce() -> Vec<&'a Policy>,
    findings: &mut Vec<Finding>,
    refusable: Refusable,
    cluster: &Snapshot,
    decide: impl Fn(&Name, &Snapshot) -> Vec<Finding>,
) {
    if !cluster.has_audit_policies() {
        return;
    }
    let known = Known::new(findings);
    let mut warnings = Vec::new();
    for policy in policies().into_iter().filter(|policy| !cluster.is_enforced(policy)) {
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
