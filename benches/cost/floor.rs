//! The floor: the least that an admission webhook can do. It scans a review for its uid, and allows it.

use std::net::SocketAddr;

use axum::{Router, body::Bytes, http::header::CONTENT_TYPE, routing::post};
use axum_server::{
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use serde::Deserialize;
use serde_json::json;

/// The argument that makes the benchmark's own binary this server.
pub const MODE: &str = "--serve-floor";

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
    let allow = async |body: Bytes| {
        let response = json!({"uid": serde_json::from_slice::<Review>(&body).unwrap().request.uid, "allowed": true});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        ([(CONTENT_TYPE, "application/json")], serde_json::to_vec(&review).unwrap())
    };
    let routes = Router::new().route("/validate", post(allow)).route("/mutate", post(allow));
    let tls = RustlsAcceptor::new(RustlsConfig::from_pem_file("tls.crt", "tls.key").await.unwrap());
    let server = axum_server::bind(address).acceptor(tls.acceptor(NoDelayAcceptor::new()));
    server.serve(routes.into_make_service()).await.unwrap();
}
