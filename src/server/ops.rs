//! The plain HTTP routes for probes and Prometheus.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use super::App;

pub fn routes(app: Arc<App>) -> Router {
    let routes = Router::new().route("/healthz", get(async || "ok\n"));
    routes.route("/readyz", get(ready)).route("/metrics", get(metrics)).with_state(app)
}

/// Returns why this replica should get no reviews, if there is a reason. A stale cache is not one: it happens to every
/// replica at once, and live reads cover for it.
fn why_not_ready(app: &App) -> Option<String> {
    if app.stopping.load(Ordering::Relaxed) {
        Some("stopping\n".into())
    } else if !app.cache.is_synced() {
        Some(format!("waiting for the first list of {}\n", app.cache.unsynced().join(", ")))
    } else if !app.identity.is_loaded() {
        Some("waiting for a certificate\n".into())
    } else {
        None
    }
}

async fn ready(State(app): State<Arc<App>>) -> (StatusCode, String) {
    match why_not_ready(&app) {
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
        None => (StatusCode::OK, "ok\n".into()),
    }
}

async fn metrics(State(app): State<Arc<App>>) -> impl IntoResponse {
    app.cache.report(&app.metrics);
    app.metrics.ready.set(why_not_ready(&app).is_none().into());
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], app.metrics.encode())
}
