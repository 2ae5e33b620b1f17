//! Rounds the LP's fractions to whole nodes: fixes the nodes that the LP is surest of, and solves again for the other
//! pods.

use super::bound::resource_values;
use super::greedy::Greedy;
use super::relaxation::{DEPTHS, Relaxation};
use super::{Budget, merge, relaxation};
use crate::plan::packing::problem::{Filling, Fleet, PodCounts, Problem};

/// This much of a node counts as a whole one.
const WHOLE: f64 = 0.999;
/// When the LP has no whole node, one in this many of its nodes is rounded up before it is solved again.
const ROUNDED: f64 = 8.0;

/// The settings of one dive.
pub struct Dive<'a> {
    pub problem: &'a Problem<'a>,
    pub offers: &'a [usize],
    pub work: u64,
    /// Only a fleet that costs less than this is of use.
    pub target: f64,
    /// How much chance decides which node is fixed next, from 0 to 1.
    pub noise: f64,
}

impl Dive<'_> {
    /// Rounds the `relaxation` of `demand`.
    pub fn run(&self, mut demand: PodCounts, mut relaxation: Relaxation, budget: &mut Budget) -> Option<Fleet> {
        let Self { problem, offers, work, mut target, .. } = *self;
        let end = budget.after(work);
        let (mut fixed, mut best) = (Fleet::new(), None);
        while !relaxation.solved || problem.cost(&fixed) + relaxation.cost * (1.0 - 1e-5) < target {
            let fixed_any = self.fix(relaxation.solution, &mut demand, &mut fixed, budget);
            // Filling greedily ends the dive here if need be, and suggests fillings that suit the pods that are left.
            let values = resource_values(problem, &demand, offers, budget);
            let greedy = Greedy { problem, offers, rounds: 2, work: work / 6, noise: self.noise / 10.0 };
            let mut rest = greedy.run(&demand, values, budget);
            if problem.cost(&fixed) + problem.cost(&rest.best) < target {
                merge(&mut rest.best, fixed.clone());
                (target, best) = (problem.cost(&rest.best), Some(rest.best));
            }
            if demand.is_empty() || !fixed_any || !budget.allows(end) {
                break;
            }
            rest.known.extend(relaxation.known);
            let until = budget.after(work / 4);
            relaxation = relaxation::solve(problem, &demand, offers, &rest.known, &DEPTHS[..1], until, budget);
        }
        best
    }

    /// Moves the LP's whole nodes from `demand` to `fleet`; if the LP has none, rounds up its largest fractions.
    /// Returns whether any node was added.
    fn fix(
        &self,
        mut solution: Vec<(Filling, f64)>,
        demand: &mut PodCounts,
        fleet: &mut Fleet,
        budget: &mut Budget,
    ) -> bool {
        let whole = solution.iter().any(|(_, nodes)| *nodes > WHOLE);
        let to_round = (solution.iter().map(|(_, nodes)| nodes).sum::<f64>() / ROUNDED).ceil() as u64;
        if !whole {
            solution.iter_mut().for_each(|(_, nodes)| *nodes *= 1.0 - self.noise * budget.random.f64());
        }
        solution.sort_by(|a, b| b.1.total_cmp(&a.1));
        let count_in = |pods: &PodCounts, shape: usize| relaxation::row(pods, shape).map_or(0, |row| pods[row].1);
        let mut fixed = 0;
        for (filling, nodes) in solution {
            let wanted = if whole { (nodes + 1.0 - WHOLE) as u64 } else { u64::from(fixed < to_round) };
            let count = filling.pods.iter().map(|&(shape, each)| count_in(demand, shape) / each).fold(wanted, u64::min);
            if count > 0 {
                demand.retain_mut(|(shape, left)| {
                    *left -= count * count_in(&filling.pods, *shape);
                    *left > 0
                });
                let filling = self.problem.cheapest_holder(filling.pods.clone()).unwrap_or(filling);
                *fleet.entry(filling).or_default() += count;
                fixed += count;
            }
        }
        fixed > 0
    }
}
