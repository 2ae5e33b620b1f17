//! A listed job or Workload without its `managedFields` and its last applied configuration. Those are about half of its
//! text, and the commands that answer questions keep that text for every workload of a cluster.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::input::json;
use crate::input::merge::LAST_APPLIED;
use crate::k8s::or_default;

type Fields<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;

#[derive(Deserialize, Serialize)]
pub(super) struct Trimmed<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    namespace: Option<&'a RawValue>,
    uid: Option<&'a RawValue>,
    creation_timestamp: Option<&'a RawValue>,
    deletion_timestamp: Option<String>,
    owner_references: Option<&'a RawValue>,
    #[serde(deserialize_with = "or_default")]
    labels: Fields<'a>,
    #[serde(deserialize_with = "or_default")]
    annotations: Fields<'a>,
}

impl<'a> Trimmed<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        let mut trimmed: Self = serde_json::from_str(json).ok()?;
        trimmed.metadata.annotations.remove(LAST_APPLIED);
        Some(trimmed)
    }

    /// Whether it has not ended, and has a queue or one of our annotations.
    pub fn is_unfinished_and_ours(&self) -> bool {
        let Metadata { labels, annotations, deletion_timestamp, .. } = &self.metadata;
        let tree = |part: Option<&RawValue>| part.map_or(Value::Null, |part| json::tree(part.get()));
        // A spec that is too deep for a tree is kept, since nothing shows that it is not ours.
        let in_spec = |spec: Value| spec.is_null() || json::has_queue_or_our_annotation(&spec);
        let is_ours = labels.keys().chain(annotations.keys()).any(|key| json::is_queue_or_our_key(key))
            || in_spec(tree(self.spec));
        let mut ending = json!({"metadata": {"deletionTimestamp": deletion_timestamp}});
        ending["status"] = tree(self.status);
        is_ours && !json::is_finished(&ending)
    }

    pub fn text(&self) -> Option<String> {
        let mut text = serde_json::to_string(self).ok()?;
        text.shrink_to_fit();
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dev::builders::{annotated, job, pod_spec, queued};
    use crate::workload::{Workload, WorkloadKind};

    #[test]
    fn a_trimmed_job_reads_as_the_whole_one_does() {
        let mut whole =
            annotated(queued(job("a", pod_spec(json!({"cpu": 1}))), "main"), "flavorguard.dev/cpu-baseline", "c6i");
        whole["metadata"]["managedFields"] = json!([{"manager": "kubectl"}]);
        let whole = annotated(whole, LAST_APPLIED, "{}").to_string();
        let trimmed = Trimmed::parse(&whole).unwrap().text().unwrap();
        let read =
            |json| Workload::parse(WorkloadKind::of("batch/v1", "Job").unwrap(), json, "b", |_, _| None).unwrap();
        assert_eq!(read(&trimmed), read(&whole));
        assert!(!trimmed.contains("kubectl"), "{trimmed}");
    }

    #[test]
    fn only_what_is_ours_and_unfinished_is_kept() {
        let is_kept = |job: &Value| Trimmed::parse(&job.to_string()).unwrap().is_unfinished_and_ours();
        let mut job = job("a", pod_spec(json!({})));
        assert!(!is_kept(&job));
        job["spec"]["template"] = queued(job["spec"]["template"].take(), "main");
        assert!(is_kept(&job));
        job["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
        assert!(!is_kept(&job));
    }
}
