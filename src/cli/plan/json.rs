//! A plan as JSON.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::Outcome;
use crate::cli::columns;
use crate::plan::packing::Resource;

/// Sums of prices carry floating-point dust. No price has this many decimals.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}

pub(super) fn write(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let nodes = outcome.plan.groups.iter().map(|group| {
        let node = &outcome.candidates[group.node_type];
        let pods: Map<_, _> =
            group.pods.iter().map(|&(set, each)| (outcome.sets[set].name.clone(), each.into())).collect();
        json!({"type": node.name, "count": group.count, "price_per_hour": rounded(node.price), "pods": pods})
    });
    let costs = outcome
        .plans
        .iter()
        .map(|(strategy, plan)| (strategy.name().to_owned(), json!(plan.as_ref().ok().map(|plan| rounded(plan.cost)))));
    let mut all = json!({
        "strategy": outcome.strategy.name(),
        "cost_per_hour": rounded(outcome.plan.cost),
        "lower_bound": rounded(outcome.lower_bound),
        "gap": rounded(outcome.gap()),
        "timed_out": outcome.timed_out,
        "prices": outcome.prices(),
        "strategies": costs.collect::<Map<_, _>>(),
        "not_modelled": outcome.unmodelled,
        "nodes": nodes.collect::<Vec<_>>(),
    });
    if let Some(lines) = outcome.rationale() {
        for resource in [Resource::Cpu, Resource::Memory] {
            let lines = lines
                .iter()
                .map(|(name, amounts)| (name.replace(' ', "_"), resource.quantity(amounts[resource]).into()));
            all["rationale"][resource.to_string()] = Value::Object(lines.collect());
        }
    }
    columns::json(out, &all)
}
