//! Lists a cluster's work: jobs of every kind, Kueue's Workloads, and Pods.

use super::trimmed::Trimmed;
use super::{Error, Live};
use crate::activity::{Activity, Coverage, KueueWorkload, Pod};
use crate::input::{Item, Notices, PodSource, json};
use crate::k8s::annotation;
use crate::kueue::{self, QUEUE_LABEL};
use crate::snapshot::Kind;
use crate::text::listed;
use crate::workload::{KINDS, OwnerRef, Role, WorkloadKind};

impl Live {
    /// Lists the waiting and running workloads that have a queue or one of our annotations.
    fn unfinished(
        &self,
        kinds: impl Iterator<Item = &'static WorkloadKind>,
        namespace: Option<&str>,
        notices: &mut Notices,
    ) -> Result<Vec<Item>, Error> {
        let (mut items, mut forbidden) = (Vec::new(), Vec::new());
        for kind in kinds {
            let read = |api_version: &str, json: &str| self.unfinished_item(kind, api_version, json);
            let (listed, coverage) = self.list_work(kind, namespace, read)?;
            items.extend(listed);
            forbidden.extend((coverage == Coverage::Forbidden).then_some(kind.plural));
        }
        if !forbidden.is_empty() {
            notices.note(format_args!("you may not list {}, so they are left out", listed(forbidden, "or")));
        }
        Ok(items)
    }

    /// Lists the unfinished workloads of `namespace`, without the Pods and the Workloads that only stand for a job of
    /// another kind. `activity` gets the Pods of `namespace` and the Workloads of `workloads_of`. None is every namespace.
    pub fn jobs_and_activity(
        &self,
        namespace: Option<&str>,
        workloads_of: Option<&str>,
        activity: &mut Activity,
        notices: &mut Notices,
    ) -> Result<Vec<Item>, Error> {
        let is_job = |kind: &&WorkloadKind| kind.role != Role::Workload && !kind.forms_groups;
        let mut items = self.unfinished(KINDS.iter().filter(is_job), namespace, notices)?;
        items.extend(self.pods(namespace, activity, notices)?);
        self.kueue_workloads(workloads_of, activity, notices)?;
        let Some(kind) = WorkloadKind::kueue_workload() else { return Ok(items) };
        // The Workload of a pod group is kept, since the verdict on each of its Pods rests on it.
        let stands_for_job = |owner: &OwnerRef| kind_of(owner).is_some_and(|kind| !kind.forms_groups);
        let own = activity.workloads().filter(|workload| {
            namespace.is_none_or(|wanted| workload.namespace == wanted)
                && !workload.is_finished()
                && !workload.owners.iter().any(stands_for_job)
        });
        items.extend(own.map(|workload| Item::parse(Kind::Workload(kind), &workload.json).0));
        Ok(items)
    }

    /// Adds Workloads to `activity`. An answer needs those of every namespace, since any of them may hold the quota that
    /// another waits for.
    pub fn kueue_workloads(
        &self,
        namespace: Option<&str>,
        activity: &mut Activity,
        notices: &mut Notices,
    ) -> Result<(), Error> {
        let Some(kind) = WorkloadKind::kueue_workload() else { return Ok(()) };
        let read = |_: &str, json: &str| KueueWorkload::parse(&Trimmed::parse(json)?.text()?, "").ok();
        let (workloads, coverage) = self.list_work(kind, namespace, read)?;
        workloads.into_iter().for_each(|workload| activity.add_workload(workload));
        match &coverage {
            Coverage::Namespace(own) => notices.note(format_args!(
                "you may list workloads only in namespace {own}, so those of other namespaces are known only by the quota that their queues report"
            )),
            Coverage::Forbidden => {
                notices.note("you may not list Kueue's workloads, so only the quota that the queues report is known");
            }
            Coverage::Files | Coverage::Complete => {}
        }
        activity.workload_coverage = coverage;
        Ok(())
    }

    /// Adds the Pods of `namespace`, or of every namespace, to `activity`. Returns those that are workloads by themselves.
    pub fn pods(
        &self,
        namespace: Option<&str>,
        activity: &mut Activity,
        notices: &mut Notices,
    ) -> Result<Vec<Item>, Error> {
        let Some(kind) = WorkloadKind::of("v1", "Pod") else { return Ok(Vec::new()) };
        let (pods, coverage) = self.list_work(kind, namespace, |api_version, json| {
            let pod = Pod::parse(json, "").ok().flatten();
            let belongs_to_job = pod.as_ref().and_then(|pod| kind_of(pod.controller.as_ref()?)).is_some();
            let may_stand_alone = match &pod {
                Some(pod) if belongs_to_job => pod.workload.is_none() && pod.labels.get(QUEUE_LABEL).is_some(),
                Some(_) => true,
                None => json.contains(annotation::PREFIX) || json.contains(QUEUE_LABEL),
            };
            let item = if may_stand_alone { self.unfinished_item(kind, api_version, json) } else { None };
            (pod.is_some() || item.is_some()).then_some((pod, item))
        })?;
        match &coverage {
            Coverage::Namespace(own) => notices.note(format_args!("you may list pods only in namespace {own}")),
            Coverage::Forbidden => notices.note("you may not list pods, so it is not known where they run"),
            Coverage::Files | Coverage::Complete => {}
        }
        activity.pod_coverage = coverage;
        let mut items = Vec::new();
        for (pod, item) in pods {
            pod.into_iter().for_each(|pod| activity.add_pod(pod));
            items.extend(item);
        }
        Ok(items)
    }

    /// Lists what a plan counts. Pods stand for whatever made them, and Kueue's Workloads for the jobs that still wait.
    /// DaemonSets are read from every namespace, since all of them take room on the nodes.
    pub fn pod_sources(&self, namespace: Option<&str>) -> Result<Vec<PodSource>, Error> {
        let resources = [
            ("apps", "daemonsets", "DaemonSet", None),
            ("", "pods", "Pod", namespace),
            (kueue::GROUP, "workloads", "Workload", namespace),
        ];
        let mut sources = Vec::new();
        for (group, plural, kind, namespace) in resources {
            let listed = self.list(group, plural, namespace, |api_version, json| {
                PodSource::new(api_version, kind, json.to_owned(), None)
            });
            sources.extend(listed.map_err(|error| self.failure(plural, &error))?.unwrap_or_default());
        }
        Ok(sources)
    }

    /// Reads a listed object, unless it has ended or has neither a queue nor one of our annotations. An answer needs only
    /// part of it, whereas `mutate` prints it whole.
    fn unfinished_item(&self, kind: &'static WorkloadKind, api_version: &str, json: &str) -> Option<Item> {
        let read = |json: &str| Item::parse(Kind::Workload(kind), json).0;
        let Some(trimmed) = Trimmed::parse(json) else { return Some(read(json)) };
        if !trimmed.is_unfinished_and_ours() {
            return None;
        }
        if self.tenant_namespace.is_some() {
            return Some(read(&trimmed.text()?));
        }
        let mut object = json::tree(json);
        json::add_type(&mut object, api_version, kind.name);
        Some(if object.is_null() { read(json) } else { read(&object.to_string()) })
    }

    fn list_work<T>(
        &self,
        kind: &'static WorkloadKind,
        namespace: Option<&str>,
        read: impl Fn(&str, &str) -> Option<T>,
    ) -> Result<(Vec<T>, Coverage), Error> {
        match self.list_permitted(Kind::Workload(kind), namespace, read) {
            Ok((listed, coverage)) => Ok((listed.unwrap_or_default(), coverage)),
            Err(error) if error.is_forbidden() && self.tenant_namespace.is_some() => {
                Ok((Vec::new(), Coverage::Forbidden))
            }
            Err(error) => Err(self.failure(kind.plural, &error)),
        }
    }
}

fn kind_of(owner: &OwnerRef) -> Option<&'static WorkloadKind> {
    WorkloadKind::of(&owner.api_version, &owner.kind)
}
