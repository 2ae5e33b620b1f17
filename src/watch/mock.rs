//! An API server for unit tests. It answers discovery by itself, and hands every other request to the test to answer.
//!
//! Tests that use it pause tokio's clock, so a wait of any length takes no real time.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, Response};
use futures_util::stream;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::ApiClient;
use crate::kueue::GROUP;

/// Lets every task run until it has nothing left to do. The paused clock advances only once all tasks are idle.
pub async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

/// An API server whose only custom resources are Kueue's ResourceFlavor and Topology.
pub struct MockApiServer {
    pub client: ApiClient,
    calls: mpsc::UnboundedReceiver<Call>,
    versions: Arc<Mutex<Vec<&'static str>>>,
}

impl MockApiServer {
    /// Starts a server whose discovery lists both kinds at `versions`.
    pub fn serving(versions: &[&'static str]) -> Self {
        let versions = Arc::new(Mutex::new(versions.to_vec()));
        let (sender, calls) = mpsc::unbounded_channel();
        let served = versions.clone();
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let (reply, response) = oneshot::channel();
            let call = Call { uri: request.uri().to_string(), reply };
            let served = served.lock().unwrap();
            match request.uri().path().split('/').collect::<Vec<_>>()[..] {
                ["", "apis", group] if group == GROUP && !served.is_empty() => call.answer(&api_group(&served)),
                ["", "apis", _] => call.fail(404),
                ["", "apis", _, version] => call.answer(&api_resources(version)),
                _ => sender.send(call).unwrap(),
            }
            async { Ok::<_, Infallible>(response.await.expect("the test dropped a request without answering it")) }
        });
        Self { client: ApiClient(kube::Client::new(service, "default")), calls, versions }
    }

    /// Changes what discovery lists from now on.
    pub fn serve(&self, versions: &[&'static str]) {
        *self.versions.lock().unwrap() = versions.to_vec();
    }

    /// Waits for the next request, whose URI must contain `text`.
    pub async fn expect(&mut self, text: &str) -> Call {
        let call = timeout(Duration::from_secs(600), self.calls.recv()).await;
        let call = call.ok().flatten().unwrap_or_else(|| panic!("no request came; expected {text}"));
        assert!(call.uri.contains(text), "expected {text}, but got {}", call.uri);
        call
    }

    /// Whether every request so far has been taken with [`Self::expect`].
    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }
}

fn api_group(versions: &[&str]) -> Value {
    let entry = |version| json!({"groupVersion": format!("{GROUP}/{version}"), "version": version});
    json!({"name": GROUP, "versions": versions.iter().map(entry).collect::<Vec<_>>()})
}

fn api_resources(version: &str) -> Value {
    let flavors = json!({"name": "resourceflavors", "kind": "ResourceFlavor"});
    let topologies = json!({"name": "topologies", "kind": "Topology"});
    json!({"groupVersion": format!("{GROUP}/{version}"), "resources": [flavors, topologies]})
}

/// The Status with which the API server reports a failure.
pub fn failure(code: u16) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "message": "the test says so"})
}

/// A request that waits for its answer.
pub struct Call {
    pub uri: String,
    reply: oneshot::Sender<Response<Body>>,
}

impl Call {
    pub fn answer(self, json: &Value) {
        self.respond(200, json);
    }

    pub fn fail(self, code: u16) {
        self.respond(code, &failure(code));
    }

    fn respond(self, code: u16, json: &Value) {
        self.reply.send(Response::builder().status(code).body(json.to_string().into()).unwrap()).unwrap();
    }

    /// Answers with a watch, which stays open until the result is dropped.
    pub async fn open_watch(self) -> OpenWatch {
        let (sender, mut lines) = mpsc::unbounded_channel();
        let body = Body::from_stream(stream::poll_fn(move |context| lines.poll_recv(context)));
        self.reply.send(Response::new(body)).unwrap();
        settle().await;
        OpenWatch(sender)
    }
}

/// The API server's end of a watch.
pub struct OpenWatch(mpsc::UnboundedSender<std::io::Result<String>>);

impl OpenWatch {
    /// Sends an event, and waits until it has been handled.
    pub async fn send(&self, event_type: &str, object: Value) {
        self.0.send(Ok(format!("{}\n", json!({"type": event_type, "object": object})))).unwrap();
        settle().await;
    }

    /// Breaks the connection, and waits until that has been noticed.
    pub async fn reset(self) {
        self.0.send(Err(std::io::ErrorKind::ConnectionReset.into())).unwrap();
        settle().await;
    }
}
