//! A stand-in for the API server, which only lists and gets. Creating tens of thousands of objects in a real one would
//! take longer than all the other rows together.

use std::{collections::HashMap, net::TcpListener, sync::Arc, thread};

use axum::{Router, http::StatusCode, http::Uri};
use serde_json::{Value, json};

const PAGE_SIZE: usize = 100;

/// The text of every object, by the path under which it is listed.
#[derive(Default)]
pub struct Lists(HashMap<String, Vec<String>>);

impl Lists {
    pub fn extend(&mut self, objects: impl IntoIterator<Item = Value>) {
        for object in objects {
            let (version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
            let root = if version == "v1" { "api" } else { "apis" };
            self.0.entry(format!("/{root}/{version}/{}s", kind.to_lowercase())).or_default().push(object.to_string());
        }
    }

    /// Serves the objects until the benchmark ends, and returns the text of a kubeconfig for them.
    pub fn serve(self) -> String {
        let config = json!({
            "clusters": [{"name": "bench", "cluster": {"server": format!("http://{}", listen(self.0))}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
            "current-context": "bench",
        });
        config.to_string()
    }
}

/// Answers on loopback, and returns the address.
fn listen(lists: HashMap<String, Vec<String>>) -> std::net::SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, lists) = (listener.local_addr().unwrap(), Arc::new(lists));
    listener.set_nonblocking(true).unwrap();
    let router = Router::new().fallback(move |uri: Uri| {
        let missing = json!({"kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}).to_string();
        std::future::ready(answer(&lists, &uri).ok_or((StatusCode::NOT_FOUND, missing)))
    });
    thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await })
    });
    address
}

fn answer(lists: &HashMap<String, Vec<String>>, uri: &Uri) -> Option<String> {
    // Every namespaced object is in `default`.
    let path = uri.path().replace("/namespaces/default/", "/");
    let parts: Vec<&str> = path.split('/').skip(1).collect();
    let prefix = format!("{path}/");
    let beneath = || lists.keys().filter_map(|list| list.strip_prefix(&prefix));
    match parts[..] {
        ["apis", group] => {
            let (version, _) = beneath().next()?.split_once('/')?;
            Some(json!({"name": group, "versions": [{"groupVersion": format!("{group}/{version}"), "version": version}]}).to_string())
        }
        ["apis", group, version] => {
            let resource =
                |plural| json!({"name": plural, "singularName": "", "kind": "", "namespaced": false, "verbs": []});
            Some(json!({"groupVersion": format!("{group}/{version}"), "resources": Vec::from_iter(beneath().map(resource))}).to_string())
        }
        ["apis", _, _, _] | ["api", _, _] => {
            let token = uri.query()?.split('&').find_map(|pair| pair.strip_prefix("continue=")?.parse().ok());
            let (objects, start) = (lists.get(&path).map_or(&[][..], Vec::as_slice), token.unwrap_or(0));
            let end = objects.len().min(start + PAGE_SIZE);
            let next = if end < objects.len() { end.to_string() } else { String::new() };
            Some(format!(r#"{{"metadata":{{"continue":"{next}"}},"items":[{}]}}"#, objects[start..end].join(",")))
        }
        _ => {
            let (list, name) = path.rsplit_once('/')?;
            lists.get(list)?.iter().find(|object| object.contains(&format!(r#""name":"{name}""#))).cloned()
        }
    }
}
