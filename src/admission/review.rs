//! The request half of an AdmissionReview, with its objects left as text until their kind is known.

use serde::Deserialize;

use super::stripped_json::StrippedJson;
use crate::finding::ObjectRef;
use crate::k8s::{Name, from_json, or_default};

pub(super) const API_VERSION: &str = "admission.k8s.io/v1";

/// Why a request body is not a review that we can answer.
#[derive(Debug, thiserror::Error)]
#[error("not an {API_VERSION} AdmissionReview: {0}")]
pub struct BadReview(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub uid: Name,
    pub kind: GroupKind,
    pub operation: Operation,
    #[serde(default, deserialize_with = "or_default")]
    pub sub_resource: Name,
    #[serde(default, deserialize_with = "or_default")]
    pub name: Name,
    #[serde(default, deserialize_with = "or_default")]
    pub namespace: Name,
    #[serde(default, deserialize_with = "or_default")]
    pub user_info: User,
    #[serde(default, deserialize_with = "or_default")]
    pub dry_run: bool,
    object: Option<StrippedJson>,
    old_object: Option<StrippedJson>,
}

#[derive(Debug, Deserialize)]
pub struct GroupKind {
    #[serde(default)]
    pub group: Name,
    pub kind: Name,
}

#[derive(Debug, Default, Deserialize)]
pub struct User {
    #[serde(default)]
    pub username: Name,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestEnvelope {
    api_version: Name,
    kind: Name,
    request: Review,
}

impl Review {
    pub fn parse(body: &[u8]) -> Result<Self, BadReview> {
        let bad = |why: &str| BadReview(crate::text::printable(why).into_owned());
        let text = str::from_utf8(body).map_err(|error| bad(&error.to_string()))?;
        if !text.trim_start().starts_with('{') {
            return Err(bad("the body is not a JSON object"));
        }
        let envelope: RequestEnvelope =
            from_json(text).map_err(|error| bad(error.to_string().trim_start_matches(": ")))?;
        let review = envelope.request;
        let is_object = |json: Option<&str>| json.is_some_and(|json| json.starts_with('{'));
        match review.operation {
            _ if envelope.api_version != API_VERSION || envelope.kind != "AdmissionReview" => {
                Err(bad("wrong apiVersion or kind"))
            }
            _ if review.uid.is_empty() || review.uid.len() > 256 => Err(bad("request.uid is empty or too long")),
            Operation::Create | Operation::Update if !is_object(review.object()) => {
                Err(bad("request.object is not an object"))
            }
            Operation::Update if !is_object(review.old_object()) => Err(bad("request.oldObject is not an object")),
            _ => Ok(review),
        }
    }

    pub fn object(&self) -> Option<&str> {
        self.object.as_ref().map(|StrippedJson(json)| json.as_str())
    }

    pub fn old_object(&self) -> Option<&str> {
        self.old_object.as_ref().map(|StrippedJson(json)| json.as_str())
    }

    pub fn namespace(&self) -> &str {
        if self.namespace.is_empty() { "default" } else { &self.namespace }
    }

    /// What is under review, as the request names it.
    pub fn reference(&self) -> ObjectRef {
        let namespaced = !self.namespace.is_empty() && self.kind.kind != "Namespace";
        ObjectRef {
            kind: self.kind.kind.clone(),
            namespace: namespaced.then(|| self.namespace.clone()),
            name: self.name.clone(),
        }
    }
}
