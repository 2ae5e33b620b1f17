//! A flavor's Nodes or NodePools have a taint of which the flavor says nothing.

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
    summary: "Nodes or NodePools are tainted, and their flavor's nodeTaints and tolerations leave that taint out",
    docs: include_str!("flavor_taints.md"),
    checks: &[Check::Flavor(check)],
};

fn check<'a>(flavor: &'a Flavor, cluster: &Snapshot, report: &mut Reporter<'_>) {
    // A flavor without labels selects every node. In an idle cluster, the only nodes may well be tainted system nodes.
    if flavor.labels().is_empty() || cluster.serves_only_other_clusters(flavor) {
        return;
    }
    let (spec, pools) = (&flavor.resource.spec, &flavor.machines.pools);
    // The taints of which the flavor says nothing, on one kind of node.
    let unknown_among = |taints: &'a [Taint], is_in_cloud: bool| -> Vec<&'a Taint> {
        // The managed platforms make every pod that requests an accelerator tolerate the taint of that name.
        let automatic = |taint: &Taint| is_in_cloud && cluster.settings().is_accelerator(&taint.key);
        let tolerated = |taint: &Taint| spec.tolerations.iter().any(|toleration| toleration.tolerates(taint));
        let at_startup = |taint: &Taint| pools.iter().any(|(pool, _)| pool.startup_taints.contains(taint));
        let is_known = |taint: &Taint| {
            spec.node_taints.contains(taint) || tolerated(taint) || automatic(taint) || at_startup(taint)
        };
        taints.iter().filter(|taint| taint.blocks() && !is_known(taint)).collect()
    };
    let of_nodes = flavor.nodes.iter().map(|class| unknown_among(&class.taints, !class.clouds.is_empty()));
    let of_pools = pools.iter().map(|(pool, _)| unknown_among(&pool.taints, pool.platform.is_some()));
    let by_kind: Vec<Vec<&Taint>> = of_nodes.chain(of_pools).collect();
    // Jobs can run if one kind of node has no such taint, whatever the others are kept for.
    let Some(fewest) = by_kind.iter().min_by_key(|taints| taints.len()).filter(|taints| !taints.is_empty()) else {
        return;
    };
    let unknown: BTreeSet<&Taint> = by_kind.iter().flatten().copied().collect();
    let whose = match &pools[..] {
        [] => format!("of flavor {}", flavor.name()),
        _ => {
            let names = listed(pools.iter().map(|(pool, _)| &pool.metadata.name), "or");
            format!("that NodePool {names} launches for flavor {}", flavor.name())
        }
    };
    let message = format!(
        "every node {whose} is tainted ({}), and the flavor neither declares nor tolerates that. Kueue admits jobs to it that the scheduler cannot place, and they stay Pending while they hold quota",
        listed(&unknown, "or"),
    );
    let finding = report.at(FieldPath::new("spec.nodeTaints"), message, help(fewest, &spec.node_taints));
    for taint in &unknown {
        finding.about(&taint.key);
    }
    // A node group that is at zero may have no such taint.
    if flavor.nodes.is_empty() {
        finding.warn_only();
    }
}

/// How to make the flavor speak of all of `taints`, which one node has together.
fn help(taints: &[&Taint], declared: &[Taint]) -> String {
    let entries = taints.iter().map(|Taint { key, value, effect }| {
        let value = if value.is_empty() { String::new() } else { format!(", value: \"{value}\"") };
        format!("{{key: {}{value}, effect: {effect}}}", yaml_string(key))
    });
    let entries = listed(entries, "and");
    // Kueue refuses two taints with one key and effect.
    let clashes = |own: &&Taint| taints.iter().any(|taint| taint.key == own.key && taint.effect == own.effect);
    match declared.iter().find(clashes) {
        Some(own) => format!("replace {own} in nodeTaints with {entries}"),
        None => format!(
            "add {entries} to the flavor's nodeTaints, to admit only jobs that tolerate {}; or add the same to its tolerations, so that every job can run there",
            if taints.len() == 1 { "it" } else { "them" }
        ),
    }
}
