//! A blocking client of the API server. It spares a kubectl process for each step, and keeps the warnings.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use axum::http::Request;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::{items, scaled};

/// Only a broken run waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Api {
    client: kube::Client,
    runtime: Runtime,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    #[allow(dead_code, reason = "only the conformance suite reads them")]
    pub warnings: Vec<String>,
    pub body: Value,
}

/// The path under which objects of `object`'s kind and namespace are listed and created.
pub fn collection(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    let plural = match object["kind"].as_str().unwrap() {
        "Topology" => "topologies".to_owned(),
        "MachineFamily" => "machinefamilies".to_owned(),
        kind if kind.ends_with("Class") => format!("{}es", kind.to_lowercase()),
        kind => format!("{}s", kind.to_lowercase()),
    };
    format!("/{root}/{version}{}/{plural}", namespace.unwrap_or_default())
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), name(object))
}

/// The condition of this type in an object's status, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Repeats `attempt` until it gives a value, or returns its last complaint. Most waits here last milliseconds.
pub fn poll<T>(mut attempt: impl FnMut() -> Result<T, String>) -> Result<T, String> {
    let start = Instant::now();
    loop {
        let result = attempt();
        if result.is_ok() || start.elapsed() > scaled(PATIENCE) {
            return result;
        }
        thread::sleep((start.elapsed() / 5).clamp(Duration::from_millis(30), Duration::from_millis(500)));
    }
}

impl Api {
    pub fn new(kubeconfig: &Path) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).unwrap();
            let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            kube::Client::try_from(config).unwrap()
        });
        Self { client, runtime }
    }

    pub fn create(&self, object: &Value) -> Answer {
        self.send("POST", &collection(object), Some(object))
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, None)
    }

    pub fn list(&self, collection: &str) -> Vec<Value> {
        let answer = self.get(collection);
        assert_eq!(answer.status, 200, "could not list {collection}: {answer:?}");
        items(&answer.body["items"]).to_vec()
    }

    /// Deletes without a grace period, which no kubelet is here to end, and without the finalizer that orphans Pods.
    pub fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, Some(&json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"})))
    }

    /// Deletes an object, and does not wait for its controllers to take their finalizers off.
    pub fn remove(&self, path: &str) {
        if self.delete(path).body["metadata"]["finalizers"].is_array() {
            self.merge(path, &json!({"metadata": {"finalizers": null}}));
        }
    }

    pub fn merge(&self, path: &str, patch: &Value) -> Answer {
        self.send("PATCH", path, Some(patch))
    }

    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Answer {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = Request::builder().method(method).uri(path).header("content-type", content_type);
        self.runtime.block_on(async {
            let (head, body) = self.client.send(request.body(body.into()).unwrap()).await.unwrap().into_parts();
            let warnings = head.headers.get_all("warning").into_iter();
            Answer {
                status: head.status.as_u16(),
                warnings: warnings.map(|warning| String::from_utf8_lossy(warning.as_bytes()).into_owned()).collect(),
                body: serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap(),
            }
        })
    }
}
