//! Depth-first branch and bound over the pods that could go on one node, the most profitable first.

use super::fractional::dot;
use super::knapsack::{KnapsackItem, Rows};
use crate::plan::packing::ResourceVector;

/// Pods are taken off the best filling up to this many at a time, to look for better ones in their place.
const RELEASED: usize = 4;
/// How many steps one such refill may take.
const REFILL_STEPS: usize = 600;

/// A knapsack item, with the figures by which the search orders it and cuts branches.
pub struct RankedItem {
    item: KnapsackItem,
    pub value: f64,
    /// A pod's value less what its resources cost at the rates.
    pub profit: f64,
    /// How many pods the fractional filling takes, rounded down.
    start: u64,
    /// The most profit that this item and later ones can add, given that at least one of them is taken.
    later_profit: f64,
    /// The most value that this item or a later one gives for a whole node's worth of each resource.
    later_density: [f64; 4],
}

impl RankedItem {
    /// `taken` is how many the best fractional filling has, and `rates` are that filling's prices of the resources.
    pub fn new(item: KnapsackItem, value: f64, rates: [f64; 4], taken: f64) -> Self {
        let (start, profit) = ((taken + 1e-9) as u64, value - dot(rates, item.shares));
        Self { item, value, profit, start, later_profit: 0.0, later_density: [0.0; 4] }
    }
}

pub struct Search {
    choices: Vec<RankedItem>,
    room: ResourceVector,
    rates: [f64; 4],
    /// How many pods of each item are on the node now.
    counts: Vec<u64>,
    best: Vec<(usize, u64)>,
    pub best_value: f64,
    /// Branches that cannot beat this are cut, even while the best filling is worth less.
    wanted: f64,
    steps: usize,
    step_limit: usize,
}

impl Search {
    pub fn new(mut choices: Vec<RankedItem>, room: ResourceVector, rates: [f64; 4]) -> Self {
        choices.sort_by(|a, b| b.profit.total_cmp(&a.profit));
        // A pod is left out if another is no larger, is worth no less, and never runs out.
        let mut plentiful: Vec<(ResourceVector, f64)> = Vec::new();
        choices.retain(|&RankedItem { item, value, .. }| {
            let beaten = plentiful.iter().any(|&(request, other)| other >= value && item.request.holds(request));
            plentiful.extend((!beaten && item.plentiful).then_some((item.request, value)));
            !beaten
        });
        let (mut profit, mut density) = (0.0, [0.0_f64; 4]);
        for choice in choices.iter_mut().rev() {
            profit += choice.profit.max(0.0) * choice.item.most as f64;
            density = std::array::from_fn(|r| density[r].max(choice.value / choice.item.shares[r]));
            (choice.later_profit, choice.later_density) = (profit + choice.profit.min(0.0), density);
        }
        let counts = vec![0; choices.len()];
        Self { choices, room, rates, counts, best: Vec::new(), best_value: 0.0, wanted: 0.0, steps: 0, step_limit: 0 }
    }

    /// Starts from the whole pods of the best fractional filling, and fills the room that they leave.
    pub fn start(&mut self) {
        let start = self.choices.iter().map(|choice| choice.start).enumerate().filter(|(_, count)| *count > 0);
        self.refill(&start.collect::<Vec<_>>(), REFILL_STEPS);
    }

    /// Forgets the best filling, and completes `seed` instead.
    pub fn restart(&mut self, seed: &Rows) {
        let position = |row: usize| self.choices.iter().position(|choice| choice.item.row == row);
        let seed: Vec<_> = seed.iter().filter_map(|&(row, count)| Some((position(row)?, count))).collect();
        self.best.clear();
        self.best_value = 0.0;
        self.refill(&seed, REFILL_STEPS);
    }

    /// What the search has cost so far, in the budget's steps.
    pub fn effort(&self) -> usize {
        1000 + 60 * self.choices.len() + 9 * self.steps
    }

    /// Searches every filling that could be worth more than `wanted`, and returns whether `steps` were enough.
    pub fn exhaust(&mut self, wanted: f64, steps: usize) -> bool {
        self.wanted = wanted;
        let finished = self.refill(&[], steps);
        self.wanted = 0.0;
        finished
    }

    /// The best filling, if it is worth more than `wanted`.
    pub fn result(&self, wanted: f64) -> Option<(Rows, f64)> {
        let mut rows: Rows = self.best.iter().map(|&(at, count)| (self.choices[at].item.row, count)).collect();
        rows.sort_unstable();
        (self.best_value > wanted).then_some((rows, self.best_value))
    }

    /// Swaps a few pods of the best filling for better ones, `times` over.
    pub fn vary(&mut self, times: usize, random: &mut fastrand::Rng) {
        for _ in 0..times {
            let mut kept = self.best.clone();
            for _ in 0..random.usize(1..=RELEASED).min(kept.iter().map(|(_, count)| *count as usize).sum()) {
                let at = random.usize(..kept.len());
                kept[at].1 -= 1;
                kept.retain(|(_, count)| *count > 0);
            }
            self.refill(&kept, REFILL_STEPS);
        }
    }

    /// Searches the fillings that include `kept`, and returns whether it got through them all.
    fn refill(&mut self, kept: &[(usize, u64)], steps: usize) -> bool {
        self.counts.fill(0);
        let (mut free, mut value) = (self.room, 0.0);
        for &(at, count) in kept {
            let RankedItem { item, value: each, .. } = self.choices[at];
            self.counts[at] = count.min(item.most).min(free.fits(item.request));
            free = free - item.request.times(self.counts[at]);
            value += each * self.counts[at] as f64;
        }
        self.steps += 10 + self.choices.len() / 16;
        self.step_limit = self.steps + steps;
        self.descend(0, free, value);
        self.steps < self.step_limit
    }

    fn descend(&mut self, from: usize, free: ResourceVector, value: f64) {
        if value > self.best_value * (1.0 + 1e-12) {
            self.best = self.counts.iter().copied().enumerate().filter(|(_, count)| *count > 0).collect();
            self.best_value = value;
        }
        self.steps += 2;
        let shares = free.shares(self.room);
        let worth_at_rates = dot(self.rates, shares);
        for at in from..self.choices.len() {
            let RankedItem { item, value: each, later_profit, later_density, .. } = self.choices[at];
            let needed = self.best_value.max(self.wanted) - value;
            // Zero times an infinite density is NaN, which rightly cuts nothing.
            if worth_at_rates + later_profit <= needed || (0..4).any(|r| shares[r] * later_density[r] <= needed) {
                return;
            }
            self.steps += 1;
            if !free.holds(item.request) {
                continue;
            }
            for count in (1..=free.fits(item.request).min(item.most - self.counts[at])).rev() {
                if self.steps >= self.step_limit {
                    return;
                }
                self.counts[at] += count;
                self.descend(at + 1, free - item.request.times(count), value + each * count as f64);
                self.counts[at] -= count;
            }
        }
    }
}
