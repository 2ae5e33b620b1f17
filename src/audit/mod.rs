//! Keeps checking the objects that are already stored, and reports their findings in gauges, in the log and in each
//! FlavorPolicy's status.

mod finding_index;
mod indirect;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use self::finding_index::{Change, FindingIndex};
use self::status::Statuses;
use crate::snapshot::Snapshot;
use crate::telemetry::Metrics;
use crate::watch::{ApiClient, Backoff, Cache};

/// How long the audit waits after a change, so that objects which are applied together are checked together, and not
/// in the broken states between.
const SETTLE: Duration = Duration::from_secs(1);
/// How often everything is checked again. A change can alter the findings of an object that does not refer to it, such
/// as the name suggested for a misspelt one.
const SWEEP: Duration = Duration::from_secs(600);
/// The bounds of the delay before a status that could not be written is tried again.
const SHORTEST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// Audits a snapshot that will never change.
pub fn once(snapshot: &Snapshot, metrics: &Metrics) {
    FindingIndex::new(snapshot.clone()).sweep(snapshot.clone(), &mut |change| report(&change, metrics));
}

/// Audits the cache for ever.
pub async fn run(cache: Arc<Cache>, client: ApiClient, metrics: Arc<Metrics>) {
    cache.synced().await;
    let mut index = FindingIndex::new(cache.take_changes().0);
    let mut statuses = Statuses::new(client);
    let mut next_sweep = Instant::now();
    let mut backoff = Backoff::new(SHORTEST_RETRY, LONGEST_RETRY);
    loop {
        let (snapshot, changed) = cache.take_changes();
        let mut report = |change: Change<'_>| report(&change, &metrics);
        // The watches share this thread. `block_in_place` moves them to another while the audit computes.
        tokio::task::block_in_place(|| {
            if Instant::now() >= next_sweep {
                index.sweep(snapshot, &mut report);
                statuses.forget_all();
                next_sweep = Instant::now() + SWEEP;
            } else {
                index.update(snapshot, &changed, &mut report);
                for key in &changed {
                    statuses.forget(key);
                }
            }
        });
        let wake = if statuses.write(&index).await {
            backoff.reset();
            next_sweep
        } else {
            Instant::now() + backoff.next_delay()
        };
        let _changed_or_due = timeout_at(wake, cache.changed()).await;
        sleep(SETTLE).await;
    }
}

/// Counts and logs a finding that has appeared or cleared.
fn report(change: &Change<'_>, metrics: &Metrics) {
    let (finding, step, event) = match *change {
        Change::Appeared(finding) => (finding, 1, "finding appeared"),
        Change::Cleared(finding) => (finding, -1, "finding cleared"),
    };
    metrics.audit_findings(finding.rule, finding.severity.name()).inc_by(step);
    if let Some(audit) = &finding.audit_only {
        metrics.audit_only_stored_findings(finding.rule, audit.severity.name()).inc_by(step);
    }
    tracing::info!(
        rule = finding.rule,
        severity = finding.severity.name(),
        kind = finding.object.kind.as_str(),
        namespace = finding.object.namespace.as_deref(),
        name = finding.object.name.as_str(),
        field = %finding.field,
        finding = finding.message,
        "{event}"
    );
}
