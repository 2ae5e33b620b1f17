//! A plan as JSON.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use crate::cli::columns;
use crate::plan::Proposal;
use crate::plan::packing::NodeResource;

/// Rounds to nine decimals, which is more than any price has, to drop the floating-point error of a sum.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}

pub(super) fn write(out: &mut dyn Write, proposal: &Proposal) -> io::Result<()> {
    let nodes = proposal.plan.groups.iter().map(|group| {
        let node = &proposal.candidates[group.node_type];
        let pods: Map<_, _> =
            group.pods.iter().map(|&(set, each)| (proposal.sets[set].name.clone(), each.into())).collect();
        json!({"type": node.name, "count": group.count, "price_per_hour": rounded(node.price), "pods": pods})
    });
    let costs = proposal
        .plans
        .iter()
        .map(|(strategy, plan)| (strategy.name().to_owned(), json!(plan.as_ref().ok().map(|plan| rounded(plan.cost)))));
    let mut all = json!({
        "strategy": proposal.strategy.name(),
        "cost_per_hour": rounded(proposal.plan.cost),
        "lower_bound": rounded(proposal.lower_bound),
        "gap": rounded(proposal.gap()),
        "timed_out": proposal.timed_out,
        "prices": proposal.prices(),
        "strategies": costs.collect::<Map<_, _>>(),
        "not_modelled": proposal.unmodelled,
        "nodes": nodes.collect::<Vec<_>>(),
    });
    if let Some(lines) = proposal.rationale() {
        for resource in [NodeResource::Cpu, NodeResource::Memory] {
            let lines = lines
                .iter()
                .map(|(name, amounts)| (name.replace(' ', "_"), resource.quantity(amounts[resource]).into()));
            all["rationale"][resource.to_string()] = Value::Object(lines.collect());
        }
    }
    columns::json(out, &all)
}
