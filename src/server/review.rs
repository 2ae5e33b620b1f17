//! `POST /validate` and `POST /mutate`: from a request to a decision, and the counting and logging around it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Version, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tokio::time::{Instant, timeout_at};

use super::refused::Refused;
use super::{App, body, large_buffer, live};
use crate::admission::{Decision, Review};
use crate::snapshot::{Key, Kind};
use crate::telemetry::{Refusal, Verdict, Webhook};
use crate::text::shortened;

/// The time allowed for a request's body, including any wait for the byte budget.
const BODY_DEADLINE: Duration = Duration::from_secs(10);

pub fn routes(app: Arc<App>) -> Router {
    let route = |webhook| post(move |State(app), request| handle(app, webhook, request));
    Router::new().route("/validate", route(Webhook::Validate)).route("/mutate", route(Webhook::Mutate)).with_state(app)
}

async fn handle(app: Arc<App>, webhook: Webhook, request: Request) -> Response {
    let started = Instant::now();
    let (head, mut body) = request.into_parts();
    let mut response = match answer(&app, webhook, &mut body, started, time_allowed(head.uri.query())).await {
        Ok(json) => ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], json).into_response(),
        Err(refused) => {
            app.metrics.refusals(refused.reason).inc();
            // The message can quote the body, so only the caller gets it.
            tracing::info!(webhook = webhook.label(), reason = refused.reason.label(), "request refused");
            // A caller that waits for "100 Continue" is not read from, because reading would tell it to send its body.
            if refused.reason != Refusal::Timeout && !head.headers.contains_key(header::EXPECT) {
                body::discard(body);
            }
            refused.into_response()
        }
    };
    // The API server keeps using a connection to an unready replica. Closing it after a response loses no request.
    if app.stopping.load(Ordering::Relaxed) && head.version == Version::HTTP_11 {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn answer(
    app: &App,
    webhook: Webhook,
    body: &mut Body,
    started: Instant,
    time_allowed: Duration,
) -> Result<Vec<u8>, Refused> {
    let received = app.bodies.read(body, started + BODY_DEADLINE).await?;
    let review = if received.is_large() {
        // Megabytes take so long to parse that this thread's other connections should move to another thread.
        tokio::task::block_in_place(|| Review::parse_into(&received.bytes, large_buffer::with_room_for))
    } else {
        Review::parse(&received.bytes)
    };
    let review = review.map_err(|error| Refused::new(Refusal::Malformed, error.to_string()))?;

    let deadline = started + time_allowed;
    if !app.cache.is_synced() && timeout_at(deadline, app.cache.synced()).await.is_err() {
        return Err(Refused::new(Refusal::NotReady, "flavorguard is still reading the cluster; retry"));
    }
    let decision = live::decide(app, webhook, &review, deadline).await;
    // The object is about to be stored, and the next review may depend on it before the watch has delivered it.
    if app.client.is_some()
        && webhook == Webhook::Validate
        && decision.allowed()
        && !review.dry_run
        && let Some(kind) = review.snapshot_kind().filter(|kind| Kind::WATCHED.contains(kind))
    {
        app.cache.expect_write(Key::new(kind, Some(&review.namespace), &review.name), review.old_object());
    }
    let json = decision.to_json(&review);
    record(app, webhook, &review, &decision, started.elapsed());
    Ok(json)
}

/// Returns how long a review may wait on the cluster. The API server sends the time it has left as `?timeout=5s`,
/// rounded up, so one second is taken off. A tenth of the rest is kept for sending the answer.
fn time_allowed(query: Option<&str>) -> Duration {
    let mut pairs = query.into_iter().flat_map(|query| query.split('&'));
    let seconds = pairs.find_map(|pair| pair.strip_prefix("timeout=")?.strip_suffix('s')?.parse::<u64>().ok());
    let certain = Duration::from_secs(seconds.unwrap_or(10).min(30).saturating_sub(1));
    (certain * 9 / 10).max(Duration::from_millis(500))
}

/// Counts a review, and logs it if it has findings or the log level is debug.
fn record(app: &App, webhook: Webhook, review: &Review, decision: &Decision, took: Duration) {
    let verdict = if !decision.allowed() {
        Verdict::Denied
    } else if decision.patch.is_some() {
        Verdict::Patched
    } else if decision.findings.is_empty() {
        Verdict::Allowed
    } else {
        Verdict::Warned
    };
    app.metrics.observe_review(webhook, verdict, took);
    for finding in &decision.findings {
        // An Audit policy warns of most jobs in its queues, which must not set off the alert on unguarded workloads.
        let counter = match &finding.audit_only {
            Some(audit) => app.metrics.audit_only_findings(finding.rule, audit.severity.name()),
            None => app.metrics.findings(finding.rule, finding.severity.name()),
        };
        counter.inc();
    }
    if !decision.findings.is_empty() || tracing::enabled!(tracing::Level::DEBUG) {
        let rules: BTreeSet<_> = decision.findings.iter().map(|finding| finding.rule).collect();
        let object = review.reference();
        // No real name is longer than 253 characters, and a log line should not grow with the request.
        let short = |text| shortened(text, 253);
        tracing::info!(
            uid = review.uid.as_str(),
            webhook = webhook.label(),
            kind = &*short(&object.kind),
            namespace = object.namespace.as_deref().map(short).as_deref(),
            name = &*short(&object.name),
            verdict = verdict.label(),
            rules = Vec::from_iter(rules).join(","),
            "reviewed"
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_reads_end_before_the_api_server_gives_up() {
        for (query, millis) in [
            (Some("timeout=5s"), 3600),
            (Some("a=b&timeout=1s"), 500),
            (Some("timeout=18446744073709551615s"), 26_100),
            (Some("timeout=soon"), 8100),
            (None, 8100),
        ] {
            assert_eq!(time_allowed(query).as_millis(), millis, "{query:?}");
        }
    }
}
