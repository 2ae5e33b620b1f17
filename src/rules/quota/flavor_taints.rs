//! A flavor's nodes have a taint of which the flavor says nothing.

use std::collections::BTreeSet;

use crate::finding::Severity;
use crate::k8s::{FieldPath, Taint};
use crate::rules::engine::report::yaml_string;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Flavor, Snapshot};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "flavor-taints",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "Nodes are tainted, and their flavor's nodeTaints and tolerations leave that taint out",
    docs: include_str!("flavor_taints.md"),
    checks: &[Check::Flavor(check)],
};

fn check(flavor: &Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    // A flavor without labels selects every node. In an idle cluster, the only nodes may well be tainted system nodes.
    if flavor.labels().is_empty() {
        return;
    }
    let spec = &flavor.resource.spec;
    let mut unknown = BTreeSet::new();
    for class in flavor.nodes.iter() {
        // The managed platforms make every pod that requests an accelerator tolerate the taint of that name.
        let automatic = |taint: &Taint| !class.clouds.is_empty() && cluster.settings().is_accelerator(&taint.key);
        let tolerated = |taint: &Taint| spec.tolerations.iter().any(|toleration| toleration.tolerates(taint));
        let taints = class
            .taints
            .iter()
            .filter(|taint| !(spec.node_taints.contains(taint) || tolerated(taint) || automatic(taint)));
        let mut taints = taints.peekable();
        if taints.peek().is_none() {
            // Jobs can run on these nodes, whatever the others are kept for.
            return;
        }
        unknown.extend(taints);
    }
    let Some(Taint { key, value, effect }) = unknown.first() else { return };
    let message = format!(
        "every node of flavor {} is tainted ({}), and the flavor neither declares nor tolerates that. Kueue admits jobs to it that the scheduler cannot place, and they stay Pending while they hold quota",
        flavor.name(),
        listed(&unknown, "or"),
    );
    let key = yaml_string(key);
    let value = if value.is_empty() { String::new() } else { format!(", value: \"{value}\"") };
    let help = format!(
        "add {{key: {key}{value}, effect: {effect}}} to nodeTaints to admit only jobs that tolerate it, or to tolerations to let every job in"
    );
    let finding = report.at(FieldPath::new("spec.nodeTaints"), message, help);
    for taint in &unknown {
        finding.about(&taint.key);
    }
}
