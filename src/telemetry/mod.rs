//! What the server tells its operators: logs and metrics.

mod bound_pods;
pub mod logs;
mod metrics;

pub use bound_pods::BoundPods;
pub use metrics::{Metrics, Refusal, Verdict, Webhook};

/// Returns an error and its causes on one line. Libraries often repeat a cause in their own text, so repeats are left
/// out.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |cause| cause.source()) {
        // kube's text for this error ends in a debug dump of the Status, so only the message and the code are used.
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            return format!("{text}: {} (HTTP {})", status.message, status.code);
        }
        let cause = cause.to_string();
        if text.is_empty() {
            text = cause;
        } else if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
