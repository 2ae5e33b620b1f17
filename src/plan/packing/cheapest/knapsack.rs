//! The most valuable way to fill one node, given a value for each shape of pod.

use super::fractional::{Piece, dot};
use super::search::{RankedItem, Search};
use super::{Budget, fractional};
use crate::plan::packing::ResourceVector;
use crate::plan::packing::problem::Problem;

/// One offer, and the rows of a demand that fit on it.
pub struct Knapsack {
    pub offer: usize,
    room: ResourceVector,
    items: Vec<KnapsackItem>,
    /// The resource prices from the last search. They often prove at once that no filling is good enough at new values.
    rates: [f64; 4],
}

/// The pods of one row of the demand, of which at most `most` can go on the node.
#[derive(Clone, Copy)]
pub struct KnapsackItem {
    pub row: usize,
    pub request: ResourceVector,
    pub shares: [f64; 4],
    pub most: u64,
    /// Whether there are enough of these pods to fill the node.
    pub plentiful: bool,
}

/// How much effort one search for a filling may take.
#[derive(Clone, Copy)]
pub struct Depth {
    /// Local refills of the best filling so far.
    pub refills: usize,
    /// Steps of the exhaustive search, which proves its answer if it ends in time.
    pub steps: usize,
}

/// Counts of pods by row of the demand.
pub type Rows = Vec<(usize, u64)>;

/// The result of one search for a filling.
pub struct Found {
    /// Fillings that are worth more than was asked for, each with its worth.
    pub fillings: Vec<(Rows, f64)>,
    /// No filling is worth more than this.
    pub ceiling: f64,
    /// The largest pod that the fractional filling cuts: its row, and how many it takes whole.
    pub split: Option<(usize, u64)>,
}

/// A restriction on the fillings of a knapsack, by row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    /// No more than this many pods of the row are added.
    AtMost(usize, u64),
    /// This many pods of the row are on the node already.
    Place(usize, u64),
}

impl Knapsack {
    pub fn new(problem: &Problem, offer: usize, demand: &[(usize, u64)]) -> Self {
        let rows = || {
            demand
                .iter()
                .enumerate()
                .filter(|(_, (shape, count))| *count > 0 && problem.shapes[*shape].offers.contains(offer))
        };
        let request = |shape: usize| problem.shapes[shape].request;
        // Room that no sum of these requests can reach would only loosen the bounds.
        let grain = rows().fold(ResourceVector::default(), |grain, (_, &(shape, _))| grain.zip(request(shape), gcd));
        let room = problem.offers[offer].room.zip(grain, |room, grain| room - room.checked_rem(grain).unwrap_or(0));
        let items = rows().map(|(row, &(shape, count))| {
            let request = request(shape);
            let fits = room.fits(request);
            KnapsackItem { row, request, shares: request.shares(room), most: fits.min(count), plentiful: count >= fits }
        });
        Self { offer, room, items: items.collect(), rates: [0.0; 4] }
    }

    /// Returns what is left of this knapsack under `limits`, and the pods that the limits place. Returns None if those
    /// pods do not fit.
    pub fn within(&self, limits: &[Limit]) -> Option<(Self, Rows)> {
        let (mut room, mut items, mut placed) = (self.room, self.items.clone(), Rows::new());
        for &limit in limits {
            let (Limit::AtMost(row, count) | Limit::Place(row, count)) = limit;
            let at = items.partition_point(|item| item.row < row);
            let item = &mut items[at];
            if let Limit::AtMost(..) = limit {
                (item.most, item.plentiful) = (item.most.min(count), false);
            } else if room.fits(item.request).min(item.most) >= count {
                (room, item.most) = (room - item.request.times(count), item.most - count);
                placed.push((row, count));
            } else {
                return None;
            }
        }
        items.retain_mut(|item| {
            (item.most, item.shares) = (item.most.min(room.fits(item.request)), item.request.shares(room));
            item.most > 0
        });
        Some((Self { offer: self.offer, room, items, rates: [0.0; 4] }, placed))
    }

    /// Looks for a filling worth more than `wanted`, and for one more near each of the `seeds`.
    pub fn search(&mut self, values: &[f64], wanted: f64, seeds: &[Rows], depth: Depth, budget: &mut Budget) -> Found {
        let piece =
            |item: &KnapsackItem| Piece { value: values[item.row], shares: item.shares, most: item.most as f64 };
        let pieces = || self.items.iter().map(piece);
        budget.spend(20 + 3 * self.items.len());
        let ceiling = fractional::ceiling(pieces(), self.rates);
        if ceiling <= wanted {
            return Found { fillings: Vec::new(), ceiling, split: None };
        }
        budget.spend(500 + 120 * self.items.len());
        let (rates, taken) = fractional::solve(pieces());
        self.rates = rates;
        let ceiling = fractional::ceiling(pieces(), rates);
        if ceiling <= wanted {
            return Found { fillings: Vec::new(), ceiling, split: None };
        }

        let cut = self.items.iter().zip(&taken).filter(|(_, taken)| (**taken - taken.round()).abs() > 1e-6);
        let largest = cut.max_by(|a, b| dot(rates, a.0.shares).total_cmp(&dot(rates, b.0.shares)));
        let split = largest.map(|(item, taken)| (item.row, *taken as u64));

        // A pod whose loss against the rates exceeds the whole margin is in no filling that we want.
        let choices =
            self.items.iter().zip(taken).map(|(&item, taken)| RankedItem::new(item, values[item.row], rates, taken));
        let choices = choices.filter(|choice| choice.value > 0.0 && choice.profit > wanted - ceiling).collect();
        let mut search = Search::new(choices, self.room, rates);
        let mut fillings = Vec::new();
        search.start();
        let proved = search.exhaust(wanted, depth.steps);
        let ceiling = if proved { search.best_value.max(wanted) } else { ceiling };
        if !proved {
            search.vary(depth.refills, &mut budget.random);
        }
        fillings.extend(search.result(wanted));
        if ceiling > wanted {
            for seed in seeds {
                search.restart(seed);
                search.vary(depth.refills, &mut budget.random);
                fillings.extend(search.result(wanted));
            }
        }
        budget.spend(search.effort());
        Found { fillings, ceiling, split }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
