//! The delays between attempts at a request to the API server that keeps failing.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Delays that double up to a limit. Each has random jitter added, because an API server that restarts fails every
/// watch of every replica at the same moment, and they would otherwise all come back together.
pub struct Backoff {
    schedule: ExponentialBuilder,
    delays: ExponentialBackoff,
    longest: Duration,
}

impl Backoff {
    /// No delay is shorter than `shortest` or longer than `longest`, which should be at least twice as long.
    pub fn new(shortest: Duration, longest: Duration) -> Self {
        let schedule = ExponentialBuilder::new()
            .with_min_delay(shortest)
            // backon adds its jitter, which is up to the delay itself, after it has applied this limit.
            .with_max_delay(longest / 2)
            .with_jitter()
            .without_max_times();
        Self { schedule, delays: schedule.build(), longest }
    }

    pub fn next_delay(&mut self) -> Duration {
        self.delays.next().unwrap_or(self.longest)
    }

    /// Starts again from the shortest delay. Call it after a success.
    pub fn reset(&mut self) {
        self.delays = self.schedule.build();
    }
}
