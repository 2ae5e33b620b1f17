//! How much searching is left. Effort is counted in steps, not seconds, so that it ends alike on every machine.

use std::ops::ControlFlow;

/// The observer is consulted after this many steps.
const REPORT_EVERY: u64 = 2_000_000;

/// How a search stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The share of the effort that is spent, from 0 to 1.
    pub done: f64,
    /// The cost of the best plan so far.
    pub cost: f64,
}

/// A callback that is told how a search stands, and may end the search.
pub type Observer<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// Counts the steps of a search, asks the observer whether to go on, and holds the search's only source of randomness.
pub struct Budget<'a> {
    pub effort: u64,
    /// The cost of the best plan so far, which is passed to the observer.
    pub cost: f64,
    pub random: fastrand::Rng,
    spent: u64,
    next_report: u64,
    observer: Observer<'a>,
    interrupted: bool,
}

impl<'a> Budget<'a> {
    pub fn new(effort: u64, cost: f64, observer: Observer<'a>) -> Self {
        let random = fastrand::Rng::with_seed(0);
        Self { effort, cost, random, spent: 0, next_report: 0, observer, interrupted: false }
    }

    pub fn spend(&mut self, steps: usize) {
        self.spent += steps as u64;
        if self.spent >= self.next_report && !self.interrupted {
            self.next_report = self.spent + REPORT_EVERY;
            let done = (self.spent as f64 / self.effort as f64).min(1.0);
            self.interrupted = (self.observer)(Progress { done, cost: self.cost }).is_break();
        }
    }

    /// Returns what the count of steps will be after `work` more, for use as a deadline in [`Self::allows`].
    pub fn after(&self, work: u64) -> u64 {
        self.spent + work
    }

    /// Whether the count of steps is below `until`, and the observer has not ended the search.
    pub fn allows(&self, until: u64) -> bool {
        self.spent < until && !self.interrupted
    }

    pub fn interrupted(&self) -> bool {
        self.interrupted
    }
}
