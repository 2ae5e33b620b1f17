//! A plan for people to read.

use std::io::{self, Write};

use crate::cli::columns::{self, BOLD, DIM, dollars};
use crate::plan::packing::{MIB, NodeResource, ResourceVector};
use crate::plan::{Proposal, Strategy};
use crate::text::{counted, grouped, printable};

const HOURS_A_MONTH: f64 = 730.0;
const BAR_WIDTH: usize = 10;

pub(super) fn write(out: &mut dyn Write, proposal: &Proposal) -> io::Result<()> {
    let (pods, cost) = (proposal.sets.iter().map(|set| set.count).sum(), proposal.plan.cost);
    let (pods, nodes) = (counted(pods, "pod"), counted(proposal.plan.nodes(), "node"));
    let month = grouped((cost * HOURS_A_MONTH).round() as u64);
    writeln!(out, "{BOLD}{pods} on {nodes} for {} an hour{BOLD:#} (about ${month} a month)", dollars(cost))?;
    match proposal.gap() {
        gap if gap < 5e-6 => writeln!(out, "No plan can cost less.\n")?,
        gap => writeln!(
            out,
            "No plan can cost less than {} an hour, and this one costs {:.3}% more.\n",
            dollars(proposal.lower_bound),
            100.0 * gap
        )?,
    }
    write_pools(out, proposal)?;
    if let Some(lines) = proposal.rationale() {
        writeln!(out)?;
        let rows = lines.into_iter().map(|(name, amounts)| {
            let (cpu, mib) =
                (grouped(amounts[NodeResource::Cpu]), grouped(amounts[NodeResource::Memory].div_ceil(MIB)));
            vec![name.to_owned(), format!("{cpu}m"), format!("{mib} MiB")]
        });
        columns::table(out, &["WHY THIS SIZE", ">CPU", ">MEMORY"], rows)?;
    }
    writeln!(out)?;
    write_strategies(out, proposal)?;
    writeln!(out, "\n{DIM}Prices are {}.{DIM:#}", proposal.prices())
}

fn write_pools(out: &mut dyn Write, proposal: &Proposal) -> io::Result<()> {
    let mut pools = proposal.pools();
    pools.sort_by(|a, b| (b.node.price * b.count as f64).total_cmp(&(a.node.price * a.count as f64)));
    let (requests, room): (ResourceVector, ResourceVector) =
        (pools.iter().map(|pool| pool.requests).sum(), pools.iter().map(|pool| pool.room).sum());
    let shown = &[NodeResource::Cpu, NodeResource::Memory, NodeResource::Gpu]
        [..if room[NodeResource::Gpu] > 0 { 3 } else { 2 }];
    let row = |name: &str, nodes: u64, requests: ResourceVector, room: ResourceVector, cost: f64| {
        let bars = shown.iter().map(|&resource| match requests[resource] as f64 / room[resource] as f64 {
            share if share.is_finite() => format!("{} {:3.0}%", columns::bar(share, BAR_WIDTH), 100.0 * share),
            _ => String::new(),
        });
        [name.to_owned(), grouped(nodes), grouped(requests[NodeResource::Pods]), dollars(cost)]
            .into_iter()
            .chain(bars)
            .collect()
    };
    let rows = pools
        .iter()
        .map(|pool| row(&pool.node.name, pool.count, pool.requests, pool.room, pool.node.price * pool.count as f64));
    let total = (pools.len() > 1).then(|| row("total", proposal.plan.nodes(), requests, room, proposal.plan.cost));
    let header = ["TYPE", ">NODES", ">PODS", ">COST/H", "CPU", "MEMORY", "GPU"];
    columns::table(out, &header[..4 + shown.len()], rows.chain(total))
}

fn write_strategies(out: &mut dyn Write, proposal: &Proposal) -> io::Result<()> {
    let rows = proposal.plans.iter().filter_map(|(strategy, plan)| {
        let plan = plan.as_ref().ok()?;
        let difference = if *strategy == proposal.strategy {
            "this plan".to_owned()
        } else {
            format!("{:+.1}%", 100.0 * (plan.cost / proposal.plan.cost - 1.0))
        };
        let only_type = match (strategy, plan.groups.first()) {
            (Strategy::SingleType, Some(group)) => proposal.candidates[group.node_type].name.clone(),
            _ => String::new(),
        };
        Some(vec![strategy.name().to_owned(), grouped(plan.nodes()), dollars(plan.cost), difference, only_type])
    });
    columns::table(out, &["STRATEGY", ">NODES", ">COST/H", ">DIFFERENCE", ""], rows)?;
    let mut failures =
        proposal.plans.iter().filter_map(|(strategy, plan)| Some((strategy.name(), plan.as_ref().err()?)));
    failures.try_for_each(|(strategy, error)| {
        writeln!(out, "There is no {strategy} plan, because {}.", printable(&error.to_string()))
    })
}
