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

/// Is told how a search stands, and may end it.
pub type Observer<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// The effort spent so far, the caller's power to stop it, and the one source of randomness.
pub struct Budget<'a> {
    pub effort: u64,
    /// The cost that the observer is told.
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

    /// The mark that is reached after `work` more steps.
    pub fn after(&self, work: u64) -> u64 {
        self.spent + work
    }

    /// Whether work may go on that is to end at the mark `until`.
    pub fn allows(&self, until: u64) -> bool {
        self.spent < until && !self.interrupted
    }

    pub fn interrupted(&self) -> bool {
        self.interrupted
    }
}
