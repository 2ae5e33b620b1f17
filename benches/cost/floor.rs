//! The floor: the least that an admission webhook can do. It scans a review for its uid, and allows it.
//!
//! `/patch` also returns a fixed patch, to show what the API server spends on applying one.

use std::{fs, net::SocketAddr};

use axum::{Router, body::Bytes, http::header::CONTENT_TYPE, response::IntoResponse, routing::post};
use axum_server::{
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use serde::Deserialize;
use serde_json::{Value, json};

/// The argument that makes the benchmark's own binary this server.
pub const MODE: &str = "--serve-floor";

/// Holds the patch, as base64.
pub const PATCH_FILE: &str = "patch";

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
}

/// Serves for ever, with the key pair in the working directory.
#[tokio::main]
pub async fn serve(address: SocketAddr) {
    let patch = fs::read_to_string(PATCH_FILE).unwrap_or_default();
    let allow = async |body: Bytes| answer(json!({"uid": uid(&body), "allowed": true}));
    let patch = async move |body: Bytes| {
        answer(json!({"uid": uid(&body), "allowed": true, "patchType": "JSONPatch", "patch": patch}))
    };
    let routes = Router::new().route("/validate", post(allow)).route("/mutate", post(allow));
    let routes = routes.route("/patch", post(patch));
    let tls = RustlsAcceptor::new(RustlsConfig::from_pem_file("tls.crt", "tls.key").await.unwrap());
    let server = axum_server::bind(address).acceptor(tls.acceptor(NoDelayAcceptor::new()));
    server.serve(routes.into_make_service()).await.unwrap();
}

fn uid(body: &[u8]) -> String {
    serde_json::from_slice::<Review>(body).unwrap().request.uid
}

fn answer(response: Value) -> impl IntoResponse {
    let mut review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"});
    review["response"] = response;
    ([(CONTENT_TYPE, "application/json")], serde_json::to_vec(&review).unwrap())
}
