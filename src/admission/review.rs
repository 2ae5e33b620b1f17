//! The request half of an AdmissionReview, with its objects left as text until their kind is known.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::stripped_json::StrippedJson;
use crate::finding::ObjectRef;
use crate::k8s::{Name, from_json, or_default};

pub(super) const API_VERSION: &str = "admission.k8s.io/v1";

/// Why a request body is not a review that we can answer.
#[derive(Debug, thiserror::Error)]
#[error("not an {API_VERSION} AdmissionReview: {0}")]
pub struct BadReview(String);

impl BadReview {
    fn new(reason: &str) -> Self {
        Self(crate::text::printable(reason).into_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

/// The `request` of an AdmissionReview. `Json` is how its objects are held, which differs only during parsing.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review<Json = StrippedJson> {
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
    object: Option<Json>,
    old_object: Option<Json>,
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
struct RequestEnvelope<Json> {
    api_version: Name,
    kind: Name,
    request: Review<Json>,
}

/// Reads the request out of an AdmissionReview, without checking the request's own fields.
fn read_request<'a, Json: Deserialize<'a>>(body: &'a [u8]) -> Result<Review<Json>, BadReview> {
    let text = str::from_utf8(body).map_err(|error| BadReview::new(&error.to_string()))?;
    if !text.trim_start().starts_with('{') {
        return Err(BadReview::new("the body is not a JSON object"));
    }
    let envelope: RequestEnvelope<Json> =
        from_json(text).map_err(|error| BadReview::new(error.to_string().trim_start_matches(": ")))?;
    if envelope.api_version != API_VERSION || envelope.kind != "AdmissionReview" {
        return Err(BadReview::new("wrong apiVersion or kind"));
    }
    Ok(envelope.request)
}

impl Review {
    /// Reads a request body in one pass.
    pub fn parse(body: &[u8]) -> Result<Self, BadReview> {
        read_request(body).and_then(Self::checked)
    }

    /// Reads the same review as [`Self::parse`], but keeps each object in an empty buffer that `new_buffer` supplies
    /// for that object's size in bytes. Learning the sizes costs a second pass.
    pub fn parse_into(body: &[u8], new_buffer: impl Fn(usize) -> String) -> Result<Self, BadReview> {
        let Review { uid, kind, operation, sub_resource, name, namespace, user_info, dry_run, object, old_object } =
            read_request::<&RawValue>(body)?;
        let strip = |field: &str, json: &RawValue| {
            StrippedJson::read_into(json, new_buffer(json.get().len()))
                .map_err(|error| BadReview::new(&format!("request.{field}: {error}")))
        };
        let object = object.map(|json| strip("object", json)).transpose()?;
        let old_object = old_object.map(|json| strip("oldObject", json)).transpose()?;
        Self { uid, kind, operation, sub_resource, name, namespace, user_info, dry_run, object, old_object }.checked()
    }

    /// Refuses a request that has no usable uid, or that lacks an object which its operation needs.
    fn checked(self) -> Result<Self, BadReview> {
        let is_object = |json: Option<&str>| json.is_some_and(|json| json.starts_with('{'));
        if self.uid.is_empty() || self.uid.len() > 256 {
            return Err(BadReview::new("request.uid is empty or too long"));
        }
        if matches!(self.operation, Operation::Create | Operation::Update) && !is_object(self.object()) {
            return Err(BadReview::new("request.object is not an object"));
        }
        if self.operation == Operation::Update && !is_object(self.old_object()) {
            return Err(BadReview::new("request.oldObject is not an object"));
        }
        Ok(self)
    }

    /// Returns the JSON of the object to be stored. A deletion has none.
    pub fn object(&self) -> Option<&str> {
        self.object.as_ref().map(|StrippedJson(json)| json.as_str())
    }

    /// Returns the JSON of the object as it is stored now. A creation has none.
    pub fn old_object(&self) -> Option<&str> {
        self.old_object.as_ref().map(|StrippedJson(json)| json.as_str())
    }

    /// Returns the request's namespace, or `default` if it names none.
    pub fn namespace(&self) -> &str {
        if self.namespace.is_empty() { "default" } else { &self.namespace }
    }

    /// Returns the object under review, as the request names it.
    pub fn reference(&self) -> ObjectRef {
        let namespaced = !self.namespace.is_empty() && self.kind.kind != "Namespace";
        ObjectRef {
            kind: self.kind.kind.clone(),
            namespace: namespaced.then(|| self.namespace.clone()),
            name: self.name.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dev::testing::{review_body, value};

    #[test]
    fn a_review_is_the_same_in_supplied_buffers_and_never_outgrows_them() {
        let old = value("{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: b, managedFields: [{}]}}");
        let new = value("{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: b}, spec: {suspend: true}}");
        let body = review_body(&new, Some(&old), "tenant");
        let review = Review::parse_into(&body, String::with_capacity).unwrap();
        assert_eq!(format!("{review:?}"), format!("{:?}", Review::parse(&body).unwrap()));
        let capacities = [review.object, review.old_object].map(|json| json.unwrap().0.capacity());
        assert_eq!(capacities, [new, old].map(|object| object.to_string().len()));
    }
}
