//! A spinner on standard error for the steps that can take long on a large cluster.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use crate::text::grouped;

/// A command that ends sooner than this shows nothing.
const QUIET: Duration = Duration::from_millis(400);

static FIRST_STEP: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Starts a step, such as `Reading pods`. Count its objects with `inc`. It is drawn only on a terminal, and is wiped when
/// it is dropped.
pub fn progress(step: impl Into<String>) -> ProgressBar {
    let (step, start) = (step.into(), *FIRST_STEP);
    let line = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        if start.elapsed() > QUIET {
            let _ = write!(out, "{step}: {} ({} s)", grouped(state.pos()), start.elapsed().as_secs());
        }
    };
    let style = ProgressStyle::with_template("{line}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::new_spinner().with_style(style.with_key("line", line)).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
