//! The HTTP errors of the review routes. The API server treats each as a failed call, under `failurePolicy`.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::telemetry::Refusal;

/// A request that gets no verdict, and why.
#[derive(Debug)]
pub struct Refused {
    pub reason: Refusal,
    pub message: String,
}

impl Refused {
    pub fn new(reason: Refusal, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let status = match self.reason {
            Refusal::Malformed => StatusCode::BAD_REQUEST,
            Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::Timeout => StatusCode::REQUEST_TIMEOUT,
            Refusal::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            Refusal::NotReady => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, self.message + "\n").into_response()
    }
}
