//! Jobs that do not get a Workload of their own, but join one by name: the members of a pod group, and any job that
//! names a prebuilt Workload.

use super::json::Json;
use super::{Role, Workload, WorkloadKind, WorkloadMetadata};
use crate::k8s::{FieldPath, Name, ParseError};

pub const ROLE_HASH: &str = "kueue.x-k8s.io/role-hash";
pub(super) const PREBUILT_NAME: &str = "kueue.x-k8s.io/prebuilt-workload-name";
pub(super) const GROUP_NAME: &str = "kueue.x-k8s.io/pod-group-name";
pub(super) const FAST_ADMISSION: &str = "kueue.x-k8s.io/pod-group-fast-admission";
pub(super) const TOTAL_COUNT: &str = "kueue.x-k8s.io/pod-group-total-count";
/// Kueue puts this annotation on the Pods of a StatefulSet or a LeaderWorkerSet.
pub(super) const SUSPENDING_PARENT: &str = "kueue.x-k8s.io/pod-suspending-parent";

/// The Workload that a job joins.
#[derive(Clone, Debug, PartialEq)]
pub struct Joins {
    pub workload: Name,
    /// The label or annotation that names it.
    pub field: FieldPath,
    /// Whether someone other than Kueue makes the Workload. Otherwise Kueue makes it from the members of a pod group.
    pub is_prebuilt: bool,
    /// Set if the job is a Pod in a group.
    pub member: Option<GroupMember>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GroupMember {
    /// The Pod's `role-hash`, which is the name of its pod set. None until Kueue's webhook has seen the Pod.
    pub role: Option<Name>,
    /// Kueue makes the Workload from the first member alone, with one pod set for the whole group.
    pub has_fast_admission: bool,
    /// How many Pods the group has in all of its roles.
    pub group_size: Option<u32>,
}

impl Joins {
    /// `path` is where `metadata` is in the document.
    pub(super) fn read(kind: &WorkloadKind, metadata: &WorkloadMetadata, path: &FieldPath) -> Option<Self> {
        // Kueue builds the Workload of a suspended parent's Pods from that parent, and names their roles itself.
        if metadata.annotation(SUSPENDING_PARENT).is_some() || kind.role == Role::Workload {
            return None;
        }
        // Since v0.18 an annotation can hold either name, and comes before the label.
        let named_by = |key| {
            let annotation = metadata.annotation(key).map(|name| (name, "annotations"));
            let (name, map) = annotation.or_else(|| metadata.label(key).map(|name| (name, "labels")))?;
            Some((name.clone(), path.clone().key(map).key(key)))
        };
        let group = if kind.forms_groups { named_by(GROUP_NAME) } else { None };
        let member = group.is_some().then(|| GroupMember {
            role: metadata.annotation(ROLE_HASH).cloned(),
            has_fast_admission: metadata.annotation(FAST_ADMISSION).is_some_and(|value| value == "true"),
            group_size: metadata.annotation(TOTAL_COUNT).and_then(|count| count.parse().ok()),
        });
        let prebuilt = named_by(PREBUILT_NAME);
        let is_prebuilt = prebuilt.is_some();
        let (workload, field) = prebuilt.or(group)?;
        Some(Self { workload, field, is_prebuilt, member })
    }

    pub fn role(&self) -> Option<&Name> {
        self.member.as_ref()?.role.as_ref()
    }
}

/// One of Kueue's Workloads, as a job that joins it finds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Joinable {
    pub workload: Workload,
    /// Whether it is in the cluster. One in a file has yet to get its affinity.
    pub is_stored: bool,
    /// The flavors that it holds quota in, each with the name of its pod set. Empty while it waits.
    pub assigned: Vec<(Name, Name)>,
}

impl Joinable {
    /// Reads a Workload. None if it has finished or is being deleted, since no job will run under it then.
    pub(super) fn parse(kind: &'static WorkloadKind, json: &str) -> Result<Option<Self>, ParseError> {
        let root = Json::new(json);
        let each = |pattern| root.each(pattern, FieldPath::default()).into_iter().map(|(_, value)| value);
        let is_finished = each("status.conditions.[]").any(|condition| {
            condition.text("type").is_some_and(|name| name == "Finished")
                && condition.text("status").is_some_and(|status| status == "True")
        });
        if is_finished || root.at("metadata.deletionTimestamp").is_some() {
            return Ok(None);
        }
        let mut assigned = Vec::new();
        for assignment in each("status.admission.podSetAssignments.[]") {
            let pod_set = assignment.text("name").unwrap_or_default();
            let flavors = assignment.get("flavors").into_iter().flat_map(Json::fields);
            assigned.extend(flavors.filter_map(|(_, flavor)| Some((pod_set.clone(), flavor.text("")?))));
        }
        let workload = Workload::parse(kind, json, "default", |_, _| None)?;
        Ok(Some(Self { workload, is_stored: root.at("metadata.uid").is_some(), assigned }))
    }

    /// The flavors that the pod set `name` holds quota in.
    pub fn flavors_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Name> {
        self.assigned.iter().filter(move |(pod_set, _)| pod_set == name).map(|(_, flavor)| flavor)
    }

    pub fn has_pod_set(&self, name: &str) -> bool {
        self.workload.pod_sets.iter().any(|pod_set| pod_set.name == name)
    }
}
