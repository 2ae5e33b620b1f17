//! The real routers, called in process with no socket.

use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request, header};
use base64::prelude::*;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::*;
use crate::dev::testing::{cluster, review_body, value};
use crate::watch::mock::MockApiServer;

const MAX_REVIEW_SIZE: usize = 1 << 20;
const ROUTES: [&str; 2] = ["/validate", "/mutate"];

/// The queue `batch`, whose baseline is c6i and whose one flavor has machines of any type.
const QUEUE: &str = "
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: spot},
 spec: {nodeLabels: {karpenter.sh/capacity-type: spot}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue,
 metadata: {name: batch, annotations: {flavorguard.dev/cpu-baseline: c6i}},
 spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu],
   flavors: [{name: spot, resources: [{name: cpu, nominalQuota: 64}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: batch}, spec: {clusterQueue: batch}}
";

fn job() -> Value {
    value(
        "{apiVersion: batch/v1, kind: Job, metadata: {name: render, labels: {kueue.x-k8s.io/queue-name: batch}},
          spec: {template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}}}",
    )
}

/// A server of [`QUEUE`] that waits for the first list of each kind in `watched`.
fn app(watched: &[Kind], client: Option<ApiClient>) -> Arc<App> {
    Arc::new(App::new(Cache::new(cluster(QUEUE), watched), client, MAX_REVIEW_SIZE as u32))
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: String,
}

async fn send(routes: Router, request: Request<Body>) -> Answer {
    let (head, body) = routes.oneshot(request).await.unwrap().into_parts();
    let body = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
    Answer { status: head.status.as_u16(), headers: head.headers, body }
}

async fn post(app: &Arc<App>, route: &str, body: impl Into<Body>) -> Answer {
    let request = Request::post(route).header(header::CONTENT_TYPE, "application/json").body(body.into());
    send(review::routes(app.clone()), request.unwrap()).await
}

async fn get_ops(app: &Arc<App>, route: &str) -> (u16, String) {
    let answer = send(ops::routes(app.clone()), Request::get(route).body(Body::empty()).unwrap()).await;
    (answer.status, answer.body)
}

/// Sends the review of creating `object`, and returns the `response` of the AdmissionReview that comes back.
async fn create(app: &Arc<App>, route: &str, object: &Value) -> Value {
    let answer = post(app, route, review_body(object, None, "tenant")).await;
    assert_eq!(answer.status, 200, "{}", answer.body);
    assert_eq!(answer.headers[header::CONTENT_TYPE], "application/json");
    serde_json::from_str::<Value>(&answer.body).unwrap()["response"].take()
}

async fn assert_metric(app: &Arc<App>, sample: &str) {
    let (_, metrics) = get_ops(app, "/metrics").await;
    assert!(metrics.contains(&format!("\nflavorguard_{sample}\n")), "no {sample} in {metrics}");
}

#[tokio::test]
async fn a_job_is_denied_until_it_has_the_patch_from_mutate() {
    let (app, mut job) = (app(&[], None), job());
    let denial = create(&app, "/validate", &job).await;
    assert_eq!((&denial["uid"], &denial["allowed"]), (&json!("1"), &json!(false)));
    assert_eq!(denial["status"]["code"], 422);
    assert_eq!(denial["auditAnnotations"]["denied"], "unguarded-workload");

    let mutation = create(&app, "/mutate", &job).await;
    assert_eq!((&mutation["allowed"], &mutation["patchType"]), (&json!(true), &json!("JSONPatch")));
    let patch = BASE64_STANDARD.decode(mutation["patch"].as_str().unwrap()).unwrap();
    json_patch::patch(&mut job, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
    assert_eq!(create(&app, "/validate", &job).await, json!({"uid": "1", "allowed": true}));

    assert_metric(&app, r#"reviews_total{webhook="validate",verdict="denied"} 1"#).await;
    assert_metric(&app, r#"reviews_total{webhook="mutate",verdict="patched"} 1"#).await;
    assert_metric(&app, r#"reviews_total{webhook="validate",verdict="allowed"} 1"#).await;
    assert_metric(&app, r#"findings_total{rule="unguarded-workload",severity="deny"} 1"#).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_large_review_gets_the_same_answer_as_a_small_one() {
    let (app, mut large) = (app(&[], None), job());
    large["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["x".repeat(MAX_REVIEW_SIZE / 2)]);
    for route in ROUTES {
        assert_eq!(create(&app, route, &large).await, create(&app, route, &job()).await);
    }
}

#[tokio::test]
async fn a_body_that_is_not_a_review_gets_a_400_with_the_reason() {
    let app = app(&[], None);
    let good = String::from_utf8(review_body(&job(), None, "tenant")).unwrap();
    for (body, reason) in [
        (String::new(), "the body is not a JSON object"),
        (good[..good.len() / 2].to_owned(), "EOF"),
        (good.replace("admission.k8s.io/v1", "admission.k8s.io/v1beta1"), "wrong apiVersion or kind"),
        (good.replace(r#""uid":"1""#, r#""uid":"""#), "request.uid is empty"),
        (good.replace("CREATE", "UPDATE"), "request.oldObject is not an object"),
    ] {
        for route in ROUTES {
            let answer = post(&app, route, body.clone()).await;
            assert!(answer.status == 400 && answer.body.contains(reason), "{reason}: {}", answer.body);
        }
    }
    assert_metric(&app, r#"refused_requests_total{reason="malformed"} 10"#).await;
}

#[tokio::test]
async fn a_body_over_the_limit_gets_a_413_that_names_the_flag() {
    let answer = post(&app(&[], None), "/validate", vec![b' '; MAX_REVIEW_SIZE + 1]).await;
    assert_eq!((answer.status, &*answer.body), (413, "the review is over 1048576 bytes (--max-review-size)\n"));
}

#[tokio::test]
async fn each_listener_serves_only_its_own_routes_and_methods() {
    let app = app(&[], None);
    for route in ROUTES {
        let answer = send(review::routes(app.clone()), Request::get(route).body(Body::empty()).unwrap()).await;
        assert_eq!((answer.status, answer.headers[header::ALLOW].to_str().unwrap()), (405, "POST"));
        assert_eq!(get_ops(&app, route).await.0, 404);
    }
    assert_eq!(post(&app, "/metrics", "").await.status, 404);
}

#[tokio::test]
async fn the_body_is_read_as_json_whatever_its_content_type_says() {
    for (body, status) in [(review_body(&job(), None, "tenant"), 200), (b"kind: AdmissionReview".to_vec(), 400)] {
        let request = Request::post("/mutate").header(header::CONTENT_TYPE, "application/yaml").body(body.into());
        assert_eq!(send(review::routes(app(&[], None)), request.unwrap()).await.status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn before_the_first_list_a_replica_is_healthy_but_unready_and_reviews_wait_for_a_503() {
    let app = app(&[Kind::Node, Kind::Cohort], None);
    assert_eq!(get_ops(&app, "/healthz").await, (200, "ok\n".into()));
    assert_eq!(get_ops(&app, "/readyz").await, (503, "waiting for the first list of Node, Cohort\n".into()));

    let sent = tokio::time::Instant::now();
    let answer = post(&app, "/validate?timeout=5s", review_body(&job(), None, "tenant")).await;
    assert_eq!((answer.status, sent.elapsed()), (503, Duration::from_millis(3600)));
}

#[tokio::test]
async fn a_replica_is_ready_from_its_first_certificate_until_it_is_told_to_stop() {
    let app = app(&[], None);
    assert_eq!(get_ops(&app, "/readyz").await, (503, "waiting for a certificate\n".into()));
    app.identity.use_throwaway(&["localhost".into()]).unwrap();
    assert_eq!(get_ops(&app, "/readyz").await, (200, "ok\n".into()));
    assert_metric(&app, "ready 1").await;

    app.stopping.store(true, Ordering::Relaxed);
    assert_eq!(get_ops(&app, "/readyz").await, (503, "stopping\n".into()));
    assert_metric(&app, "ready 0").await;
    let answer = post(&app, "/mutate", review_body(&job(), None, "tenant")).await;
    assert_eq!((answer.status, answer.headers[header::CONNECTION].to_str().unwrap()), (200, "close"));
}

#[tokio::test(start_paused = true)]
async fn only_a_write_that_validate_admits_makes_its_object_stale() {
    let server = MockApiServer::serving(&[]);
    let app = app(&[], Some(server.client.clone()));
    let namespace = value("{apiVersion: v1, kind: Namespace, metadata: {name: team}}");
    let mut dry_run: Value = serde_json::from_slice(&review_body(&namespace, None, "admin")).unwrap();
    dry_run["request"]["dryRun"] = true.into();
    assert_eq!(post(&app, "/validate", dry_run.to_string()).await.status, 200);
    create(&app, "/mutate", &namespace).await;
    assert!(app.cache.view().1.is_empty());

    create(&app, "/validate", &namespace).await;
    assert_eq!(app.cache.view().1.written, [crate::snapshot::Key::new(Kind::Namespace, None, "team")]);
}
