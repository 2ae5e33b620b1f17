//! Log output: one JSON object a line, on standard error.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// How much is logged.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

/// Starts logging. Libraries stay silent: the Kubernetes client logs whole responses, which may be Secrets.
pub fn init(level: LogLevel) {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry().with(json.with_writer(std::io::stderr)).with(ours).init();
}

/// Remembers the last failure of a task that retries, so that a lasting failure is logged once.
#[derive(Default)]
pub struct LastFailure(Option<String>);

impl LastFailure {
    /// Records a failure, and returns its text unless the last attempt failed in the same way.
    pub fn record(&mut self, error: &(dyn std::error::Error + 'static)) -> Option<&str> {
        let text = super::causes(error);
        if self.0.as_ref() == Some(&text) {
            return None;
        }
        self.0 = Some(text);
        self.0.as_deref()
    }

    /// Records a success, and returns whether it ends a failure.
    pub fn clear(&mut self) -> bool {
        self.0.take().is_some()
    }
}
