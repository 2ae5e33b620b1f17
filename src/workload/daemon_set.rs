//! DaemonSets, which Kueue never queues. Their pods take room on each node that they run on.

use super::PodSet;
use super::json::Json;
use crate::k8s::{FieldPath, Metadata, ParseError};

#[derive(Clone, Debug, PartialEq)]
pub struct DaemonSet {
    pub metadata: Metadata,
    /// The pod that each node gets, with its requests, node selector, required affinity and tolerations.
    pub pod: PodSet,
}

impl DaemonSet {
    pub fn parse(json: &str) -> Result<Self, ParseError> {
        const TEMPLATE: &str = "spec.template";
        let root = Json::new(json);
        let pod = match root.at(TEMPLATE) {
            Some(template) => PodSet::from_template(template, FieldPath::new(TEMPLATE), "main".into(), 1)?,
            None => PodSet::default(),
        };
        Ok(Self { metadata: root.parse("metadata", &FieldPath::default())?, pod })
    }
}
