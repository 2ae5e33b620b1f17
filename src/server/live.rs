//! Deciding from the cache, and reading from the API server first wherever the cache could make the verdict wrong.

use std::collections::{BTreeSet, HashSet};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::App;
use crate::admission::{self, Decision, Review};
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::telemetry::{Webhook, causes};
use crate::watch::{ApiClient, api};

/// How many live reads may be in flight over all reviews, so that a flood of denials is not passed on to the API
/// server.
pub const MAX_READS: usize = 32;
/// How many live reads one review may have in flight.
const MAX_READS_PER_REVIEW: usize = 8;

/// Returns the verdict on `review`, reached by `deadline` with whatever could be read by then.
pub async fn decide(app: &App, webhook: Webhook, review: &Review, deadline: Instant) -> Decision {
    let decide_from = |snapshot: &Snapshot| match webhook {
        Webhook::Validate => admission::validate(review, snapshot),
        Webhook::Mutate => admission::mutate(review, snapshot),
    };
    let (cached, stale_keys) = app.cache.view();
    let mut decision = decide_from(&cached);
    let Some(client) = &app.client else { return decision };
    if !decision.needs_live_read && decision.unwatched.is_none() && stale_keys.is_empty() {
        return decision;
    }

    let mut snapshot = Snapshot::clone(&cached);
    let mut asked = HashSet::new();
    let mut all_read = true;
    // An object that is read can refer to further objects, so this goes on until nothing new is left to read.
    loop {
        // Nothing refers to a policy or a machine family by name, so one that the cache lacks would never be asked for.
        let cluster_wide = stale_keys.written.iter().filter(|key| key.kind.applies_unnamed());
        let mut keys = admission::references(review, &snapshot);
        keys.extend(cluster_wide.cloned());
        if !decision.allowed() {
            // An admin whom a policy has refused may delete it and try again at once. That deletion is not reviewed,
            // so only a read can reveal it.
            keys.extend(snapshot.of_kind(Kind::FlavorPolicy).map(Object::key));
        }
        if !decision.needs_live_read {
            keys.retain(|key| stale_keys.contains(key));
        }
        keys.extend(decision.unwatched.clone());
        let unasked: BTreeSet<Key> = keys.into_iter().filter(|key| !asked.contains(key)).collect();
        if unasked.is_empty() {
            break;
        }
        asked.extend(unasked.iter().cloned());
        let read = async |key: Key| {
            let object = timeout_at(deadline, read(app, client, &key)).await.unwrap_or_else(|late| Err(late.into()));
            (key, object)
        };
        let mut results = stream::iter(unasked).map(read).buffer_unordered(MAX_READS_PER_REVIEW);
        let mut changed = false;
        while let Some((key, object)) = results.next().await {
            match object {
                Ok(Some(object)) => changed |= snapshot.insert(object),
                Ok(None) => changed |= snapshot.remove(&key),
                Err(error) => {
                    // Only a review's first failure is logged.
                    if all_read {
                        let (uid, kind, name) = (review.uid.as_str(), key.kind.name(), key.name.as_str());
                        tracing::warn!(uid, kind, name, error = causes(&error), "live read failed; using the cache");
                    }
                    all_read = false;
                }
            }
        }
        if changed {
            decision = decide_from(&snapshot);
        }
    }
    if !asked.is_empty() {
        app.metrics.live_reads(all_read).inc();
    }
    // The API server obeys a denial even from a webhook that fails open, so `/mutate` withholds an unconfirmed denial.
    if !all_read && webhook == Webhook::Mutate && !decision.allowed() {
        return Decision::default();
    }
    decision
}

/// Returns the object as it is stored now. As in the cache, an object that cannot be parsed counts as absent.
async fn read(app: &App, client: &ApiClient, key: &Key) -> Result<Option<Object>, api::Error> {
    let _turn = app.live_reads.acquire().await;
    let get = |resource| async move { client.get(&resource, key.namespace.as_deref(), &key.name).await };
    let parse = |json: Option<String>| json.and_then(|json| Object::parse(key.kind, &json).ok());
    let unwatched = key.kind.unwatched_version().map(|version| api::resource_at(key.kind, version));
    if let Some(resource) = unwatched.or_else(|| app.cache.resource(key.kind)) {
        match get(resource).await {
            Err(error) if error.is_not_found() => {}
            json => return json.map(parse),
        }
    }
    // The kind's CRD may have been installed or changed too recently for the watch to know.
    let served = client.discover(key.kind.group(), key.kind.plural()).await?;
    Ok(api::try_each_version(served, get).await?.and_then(parse))
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::time::Duration;

    use axum::body::Body;
    use axum::http::Response;
    use serde_json::json;

    use super::*;
    use crate::dev::testing;
    use crate::snapshot::BASELINE_REQUIREMENT;
    use crate::watch::Cache;
    use crate::watch::mock::MockApiServer;

    const POLICY: &str = "{apiVersion: flavorguard.dev/v1alpha1, kind: FlavorPolicy, metadata: {name: any}, spec: {}}";

    /// Whether a NodePool with a bad baseline is allowed, while the API server answers every read with `status`, or
    /// not at all.
    async fn allowed(webhook: Webhook, status: Option<u16>) -> bool {
        let api_server = tower::service_fn(move |_| async move {
            let Some(status) = status else { return std::future::pending().await };
            Ok::<_, Infallible>(Response::builder().status(status).body(Body::empty()).unwrap())
        });
        let client = ApiClient(kube::Client::new(api_server, "default"));
        let app = App::new(Cache::new(testing::cluster(POLICY), &[]), Some(client), 0);
        let requirements = json!([{"key": BASELINE_REQUIREMENT, "operator": "In", "values": ["no-such-family"]}]);
        let pool = json!({
            "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "pool"},
            "spec": {"template": {"spec": {"requirements": requirements}}},
        });
        let review = Review::parse(&testing::review_body(&pool, None, "admin")).unwrap();
        decide(&app, webhook, &review, Instant::now() + Duration::from_secs(3)).await.allowed()
    }

    #[tokio::test(start_paused = true)]
    async fn when_a_live_read_fails_or_hangs_only_the_hook_that_fails_closed_denies() {
        assert!(!allowed(Webhook::Mutate, Some(404)).await);
        for status in [Some(500), None] {
            assert!(allowed(Webhook::Mutate, status).await);
            assert!(!allowed(Webhook::Validate, status).await);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_kind_that_no_watch_has_found_yet_is_read_at_whichever_version_answers() {
        let mut server = MockApiServer::serving(&["v1beta2", "v1beta1"]);
        let client = server.client.clone();
        let app = App::new(Cache::new(testing::cluster(""), &[]), None, 0);
        let key = Key::new(Kind::ResourceFlavor, None, "spot");
        let answers = async {
            server.expect("/v1beta2/resourceflavors/spot").await.fail(500);
            server.expect("/v1beta1/resourceflavors/spot").await.answer(&json!({"metadata": {"name": "spot"}}));
        };
        let (object, ()) = tokio::join!(read(&app, &client, &key), answers);
        assert_eq!(object.unwrap().unwrap().key(), key);
    }
}
