//! Large-neighbourhood search: plan a handful of nodes afresh, over and over, keeping each result that costs no more.

use std::collections::BTreeMap;

use super::bound::resource_values;
use super::dive::Dive;
use super::greedy::Greedy;
use super::relaxation::DEPTHS;
use super::{Budget, is_dense, merge, relaxation, shortlist};
use crate::plan::packing::problem::{Filling, Fleet, PodCounts, Problem};

/// A plan this close to the goal is not worth improving.
const CLOSE_ENOUGH: f64 = 1.0 + 1e-4;
/// The search ends after this many failures in a row for each shape.
const FAILURES_PER_SHAPE: usize = 40;
/// The most nodes that are planned afresh at once.
const MAX_NODES: f64 = 26.0;
/// No more nodes are taken for planning afresh once those taken carry this many shapes.
const MAX_SHAPES: usize = 80;

/// Improves `fleet` until it is near `goal` or the effort is spent. `values` has the worth of a pod of each shape.
pub fn improve(problem: &Problem, fleet: &mut Fleet, values: &[f64], goal: f64, budget: &mut Budget) {
    // Most of the gain comes early, so effort that the LP did not need is not all spent here.
    let until = budget.after(budget.effort / 3).min(budget.effort).max(budget.after(budget.effort / 10));
    let mut failures = 0;
    budget.cost = problem.cost(fleet);
    while failures < FAILURES_PER_SHAPE * problem.shapes.len()
        && budget.cost > goal * CLOSE_ENOUGH
        && budget.allows(until)
    {
        let old = take_some(problem, fleet, values, budget);
        merge(fleet, replan(problem, &old, budget).unwrap_or(old));
        let cost = problem.cost(fleet);
        failures = if cost < budget.cost * (1.0 - 1e-9) { 0 } else { failures + 1 };
        budget.cost = cost;
    }
}

/// Looks for other nodes for the pods of `old`. An equal cost is accepted, since it gives later rounds something new to
/// work on.
fn replan(problem: &Problem, old: &Fleet, budget: &mut Budget) -> Option<Fleet> {
    let mut demand: BTreeMap<usize, u64> = BTreeMap::new();
    for (filling, nodes) in old {
        filling.pods.iter().for_each(|&(shape, each)| *demand.entry(shape).or_default() += each * nodes);
    }
    let demand: PodCounts = demand.into_iter().collect();
    let (work, target) = (budget.effort / 100, problem.cost(old) * (1.0 + 1e-12));
    let offers = &shortlist(problem, old.keys(), target, budget);

    let noise = budget.random.f64();
    let mut values = resource_values(problem, &demand, offers, budget);
    values.iter_mut().for_each(|value| *value *= 1.0 + 0.1 * noise * noise * budget.random.f64());
    let noise = 0.2 * budget.random.f64().powi(2);
    let mut quick = Greedy { problem, offers, rounds: 2, work, noise }.run(&demand, values, budget);
    let new = Some(quick.best).filter(|new| problem.cost(new) < target);
    if is_dense(&demand, old) {
        return new;
    }
    quick.known.extend(old.keys().cloned());
    let root = relaxation::solve(problem, &demand, offers, &quick.known, &DEPTHS[..1], budget.after(work), budget);
    let target = new.as_ref().map_or(target, |new| problem.cost(new));
    Dive { problem, offers, work, target, noise }.run(demand, root, budget).or(new)
}

/// Removes a few nodes at random. Every other draw favours the nodes whose pods are worth least against their price.
fn take_some(problem: &Problem, fleet: &mut Fleet, values: &[f64], budget: &mut Budget) -> Fleet {
    budget.spend(1000 + 200 * fleet.len());
    let waste = |filling: &Filling| {
        let worth: f64 = filling.pods.iter().map(|&(shape, each)| values[shape] * each as f64).sum();
        (problem.offers[filling.offer].price - worth).max(1e-12)
    };
    let mut nodes: Vec<_> = fleet.iter_mut().map(|(filling, left)| (filling, left, waste(filling))).collect();
    let (mut taken, mut shapes) = (Fleet::new(), 0);
    for draw in 0..2 + (budget.random.f64().powi(2) * (MAX_NODES - 1.0)) as usize {
        let weight = |left: u64, waste: f64| f64::from(left > 0) * if draw % 2 == 0 { waste } else { 1.0 };
        let mut ticket = budget.random.f64() * nodes.iter().map(|node| weight(*node.1, node.2)).sum::<f64>();
        let drawn = nodes.iter_mut().find(|node| {
            ticket -= weight(*node.1, node.2);
            ticket < 0.0
        });
        let Some((filling, left, _)) = drawn else { break };
        **left -= 1;
        *taken.entry(filling.clone()).or_default() += 1;
        shapes += filling.pods.len();
        if draw > 0 && shapes > MAX_SHAPES {
            break;
        }
    }
    fleet.retain(|_, left| *left > 0);
    taken
}
