//! Column generation: the cheapest fleet if nodes could be rented in fractions.

use std::collections::{BTreeMap, BTreeSet};

use super::Budget;
use super::knapsack::{Depth, Knapsack, Rows};
use super::simplex::{Column, Cover};
use crate::plan::packing::problem::{Filling, PodCounts, Problem};

/// A filling is new only if it is worth this much more than its node costs.
const MARGIN: f64 = 1.0 + 1e-5;
/// Searches for new fillings, each tried when the one before finds none.
pub const DEPTHS: [Depth; 3] =
    [Depth { refills: 3, steps: 1000 }, Depth { refills: 12, steps: 20_000 }, Depth { refills: 40, steps: 300_000 }];

/// The LP over node fillings for one demand.
pub struct Relaxation {
    /// The fillings in use, and how many nodes of each.
    pub solution: Vec<(Filling, f64)>,
    /// Fillings that are in use or nearly worth using.
    pub known: Vec<Filling>,
    /// Dollars an hour that one more pod of each row would cost.
    pub values: Vec<f64>,
    pub cost: f64,
    /// Whether the deepest search found no filling that would lower the cost.
    pub solved: bool,
}

/// Starts from the `known` fillings, cut down to `demand`, and adds more until the effort spent reaches `until`.
pub fn solve(
    problem: &Problem,
    demand: &PodCounts,
    offers: &[usize],
    known: &[Filling],
    depths: &[Depth],
    until: u64,
    budget: &mut Budget,
) -> Relaxation {
    budget.spend(2000 + 60 * demand.len() * offers.len() + 500 * known.len());
    let singles = demand.iter().map(|&pods| column(problem, demand, alone(problem, pods, offers)));
    let mut cover = Cover::new(demand.iter().map(|&(_, count)| count as f64), singles.collect());
    let known: BTreeSet<Filling> = known.iter().filter_map(|filling| trim(problem, filling, demand)).collect();
    known.into_iter().for_each(|filling| cover.add(column(problem, demand, filling)));
    let mut knapsacks: Vec<Knapsack> = offers.iter().map(|&offer| Knapsack::new(problem, offer, demand)).collect();

    cover.solve(until, budget);
    let mut level = 0;
    while let Some(&depth) = depths.get(level).filter(|_| budget.allows(until)) {
        cover.prune(2 * demand.len() + 100);
        let fillings = price(problem, demand, &cover, &mut knapsacks, depth, until, budget);
        level = if fillings.is_empty() { level + 1 } else { level.saturating_sub(1) };
        fillings.into_iter().for_each(|filling| cover.add(column(problem, demand, filling)));
        cover.solve(until, budget);
    }
    let used = cover.solution().filter(|(_, nodes)| *nodes > 1e-4);
    let solution = used.map(|(column, nodes)| (column.tag.clone(), nodes)).collect();
    let (values, cost, solved) = (cover.duals(), cover.cost(), budget.allows(until));
    Relaxation { solution, values, cost, solved, known: cover.into_tags().collect() }
}

/// Finds fillings that are worth more than they cost at the LP's duals.
///
/// The fillings in use are worth exactly what they cost, so any swap that adds value to one gives a new filling.
/// Starting from each filling in use also spreads the new fillings over all the shapes.
fn price(
    problem: &Problem,
    demand: &PodCounts,
    cover: &Cover<Filling>,
    knapsacks: &mut [Knapsack],
    depth: Depth,
    until: u64,
    budget: &mut Budget,
) -> BTreeSet<Filling> {
    let values = cover.duals();
    let mut seeds: BTreeMap<usize, Vec<Rows>> = BTreeMap::new();
    for (column, _) in cover.solution() {
        let rows = column.entries.iter().map(|&(row, count)| (row, count as u64));
        seeds.entry(column.tag.offer).or_default().push(rows.collect());
    }
    let mut fillings = BTreeSet::new();
    let mut searched = 0;
    for knapsack in knapsacks.iter_mut() {
        if fillings.len() > 2 * demand.len() + 30 || !budget.allows(until) {
            break;
        }
        let offer = knapsack.offer;
        let seeds = seeds.get(&offer).map_or(&[][..], Vec::as_slice);
        for (rows, _) in knapsack.search(&values, problem.offers[offer].price * MARGIN, seeds, depth, budget).fillings {
            fillings.insert(Filling { offer, pods: rows.into_iter().map(|(row, n)| (demand[row].0, n)).collect() });
        }
        searched += 1;
    }
    // The offers that were not reached go first next time.
    knapsacks.rotate_left(searched);
    fillings
}

/// Returns the index of `shape` in `demand`.
pub fn row(demand: &PodCounts, shape: usize) -> Option<usize> {
    demand.binary_search_by_key(&shape, |&(shape, _)| shape).ok()
}

fn column(problem: &Problem, demand: &PodCounts, filling: Filling) -> Column<Filling> {
    let entries = filling.pods.iter().filter_map(|&(shape, count)| Some((row(demand, shape)?, count as f64)));
    Column { cost: problem.offers[filling.offer].price, entries: entries.collect(), tag: filling }
}

/// Returns the filling without the pods that `demand` lacks, on the cheapest node that holds the rest.
fn trim(problem: &Problem, filling: &Filling, demand: &PodCounts) -> Option<Filling> {
    let wanted = |&(shape, count): &(usize, u64)| Some((shape, count.min(demand[row(demand, shape)?].1)));
    let pods: PodCounts = filling.pods.iter().filter_map(wanted).collect();
    if pods.is_empty() {
        return None;
    }
    if pods == filling.pods { Some(filling.clone()) } else { problem.cheapest_holder(pods) }
}

/// Returns the node that carries this shape, with no other, at the lowest price per pod.
fn alone(problem: &Problem, (shape, count): (usize, u64), offers: &[usize]) -> Filling {
    let usable = &problem.shapes[shape].offers;
    let each = |offer: usize| problem.offers[offer].room.fits(problem.shapes[shape].request).min(count);
    let per_pod = |offer: usize| problem.offers[offer].price / each(offer) as f64;
    let offers = offers.iter().copied().filter(|&offer| usable.contains(offer));
    let offer = offers.min_by(|&a, &b| per_pod(a).total_cmp(&per_pod(b))).or(usable.minimum()).unwrap_or_default();
    Filling { offer, pods: vec![(shape, each(offer))] }
}
