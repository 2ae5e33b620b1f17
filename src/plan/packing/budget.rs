//! How much searching is left. Effort is counted in steps, not seconds, so that it ends alike on every machine.

use std::ops::ControlFlow;

/// The observer is consulted after this many steps.
const REPORT_EVERY: u64 = 2_000_000;
/// The steps that `single-type` and `karpenter` get before the observer is first consulted, which take about a tenth of
/// a second. Most inputs need fewer, and so get the same plans from those two under any time limit.
pub const GRACE: u64 = 100_000_000;

/// How a search stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The share of the effort that is spent, from 0 to 1.
    pub done: f64,
    /// The cost of the best plan so far, once there is one.
    pub cost: Option<f64>,
}

/// A callback that is told how a search stands, and may end the search.
pub type Observer<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// Counts the steps of a search, asks the observer whether to go on, and holds the search's only source of randomness.
pub struct Budget<'a> {
    pub(super) effort: u64,
    /// The cost of the best plan so far, which is passed to the observer. It is infinite until there is a plan.
    pub(super) cost: f64,
    pub(super) random: fastrand::Rng,
    spent: u64,
    next_report: u64,
    observer: Observer<'a>,
    interrupted: bool,
}

impl<'a> Budget<'a> {
    pub(super) fn new(effort: u64, cost: f64, observer: Observer<'a>) -> Self {
        let random = fastrand::Rng::with_seed(0);
        Self { effort, cost, random, spent: 0, next_report: 0, observer, interrupted: false }
    }

    /// A budget that only the observer can end, and not before `grace` steps are spent.
    pub fn open_ended(grace: u64, observer: Observer<'a>) -> Self {
        Self { next_report: grace, ..Self::new(u64::MAX, f64::INFINITY, observer) }
    }

    pub(super) fn spend(&mut self, steps: usize) {
        self.spent += steps as u64;
        if self.spent >= self.next_report && !self.interrupted {
            self.next_report = self.spent + REPORT_EVERY;
            let done = (self.spent as f64 / self.effort as f64).min(1.0);
            let cost = self.cost.is_finite().then_some(self.cost);
            self.interrupted = (self.observer)(Progress { done, cost }).is_break();
        }
    }

    /// Returns what the count of steps will be after `work` more, for use as a deadline in [`Self::allows`].
    pub(super) fn after(&self, work: u64) -> u64 {
        self.spent + work
    }

    /// Whether the count of steps is below `until`, and the observer has not ended the search.
    pub(super) fn allows(&self, until: u64) -> bool {
        self.spent < until && !self.interrupted
    }

    /// Whether the observer has ended the search.
    pub fn interrupted(&self) -> bool {
        self.interrupted
    }
}
