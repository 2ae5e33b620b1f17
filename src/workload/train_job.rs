//! TrainJob, whose pod templates are in a runtime and can only be patched.
//!
//! A patch's terms replace the runtime's, and the last patch wins. So ours is the last, and repeats the terms that
//! were in force before it.

use serde_json::{Value, json};

use super::json::Json;
use super::kinds::replicated_job;
use super::pod::{AFFINITY_KEYS, PodSet, PodSpec, Resources};
use super::{Metadata, UnreachablePods};
use crate::k8s::{FieldPath, Name, ParseError, Term};

const MANAGER: &str = "flavorguard.dev/affinity";
const PATCHED_JOBS: &str = "trainingRuntimeSpec.template.spec.replicatedJobs.[]";

/// A TrainingRuntime or a ClusterTrainingRuntime.
#[derive(Clone, Debug, PartialEq)]
pub struct Runtime {
    pub metadata: Metadata,
    /// Each job, and whether it is the one that `spec.trainer` sizes.
    jobs: Vec<(PodSet, bool)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RuntimeRef {
    pub name: Name,
    pub namespaced: bool,
}

/// The two lists that a TrainJob may have, as far as we need them to add our entries.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patches {
    /// `runtimePatches`: for each entry, whether it is ours.
    patches: Option<Vec<bool>>,
    /// `podTemplateOverrides`, which Trainer 2.1 has instead.
    overrides: Option<Vec<bool>>,
}

impl Runtime {
    pub fn parse(json: &str) -> Result<Self, ParseError> {
        let root = Json::new(json);
        let mut jobs = Vec::new();
        for (path, job) in root.each("spec.template.spec.replicatedJobs.[]", FieldPath::default()) {
            let Some(template) = job.at("template.spec.template") else { continue };
            let name = job.text("name").unwrap_or_default();
            let step = job
                .at("template.metadata.labels")
                .and_then(|labels| labels.get("trainer.kubeflow.org/trainjob-ancestor-step"));
            let trains = step.and_then(|step| step.text("")).map_or(name == "node", |step| step == "trainer");
            let count = root.count("spec.mlPolicy.numNodes").filter(|_| trains).unwrap_or(replicated_job(job));
            jobs.push((PodSet::from_template(template, path.keys("template.spec.template"), name, count)?, trains));
        }
        Ok(Self { metadata: root.parse("metadata", &FieldPath::default())?, jobs })
    }
}

impl RuntimeRef {
    pub(super) fn of(root: &Json<'_>) -> Self {
        let namespaced = root.text("spec.runtimeRef.kind").is_some_and(|kind| kind == "TrainingRuntime");
        Self { name: root.text("spec.runtimeRef.name").unwrap_or_default(), namespaced }
    }
}

pub fn pod_sets(
    root: &Json<'_>,
    runtime: Option<&Runtime>,
    unreachable: &mut Vec<UnreachablePods>,
) -> Result<(Vec<PodSet>, Patches), ParseError> {
    let top = FieldPath::default();
    let sized: Resources = root.parse("spec.trainer.resourcesPerNode", &top)?;
    let sized_as = |job: &PodSet| {
        let amounts = sized.names().filter_map(|name| Some((name.clone(), sized.request(name)?)));
        let kept = job
            .requests
            .iter()
            .map(|(name, amount)| (name.clone(), *amount))
            .filter(|_| sized.names().next().is_none());
        let requests: super::Amounts = amounts.chain(kept).filter(|(_, amount)| amount.is_positive()).collect();
        let count = root.count("spec.trainer.numNodes").unwrap_or(job.count);
        PodSet { limits: requests.clone(), requests, count, min_count: count, ..job.clone() }
    };
    let jobs = runtime.iter().flat_map(|runtime| &runtime.jobs);
    let mut pod_sets: Vec<PodSet> =
        jobs.map(|(job, trains)| if *trains { sized_as(job) } else { job.clone() }).collect();

    let mut patched = Vec::new();
    for (path, entry) in root.each("spec.podTemplateOverrides.[]", top.clone()) {
        for (_, target) in entry.each("targetJobs.[]", top.clone()) {
            patched.push((target.text("name").unwrap_or_default(), entry, path.clone()));
        }
    }
    for (path, job) in root.each(&format!("spec.runtimePatches.[].{PATCHED_JOBS}"), top) {
        let template = job.at("template.spec.template");
        patched.extend(
            template
                .map(|template| (job.text("name").unwrap_or_default(), template, path.keys("template.spec.template"))),
        );
    }
    for (name, template, path) in patched {
        let patch = template.parse::<PodSpec>("spec", &path)?.into_pod_set(path.key("spec"), name.clone(), 1);
        // Without the runtime, a job can be guarded only if its terms there no longer count.
        if runtime.is_none() && !patch.terms.is_empty() && pod_sets.iter().all(|pod_set| pod_set.name != name) {
            pod_sets.push(if name == "node" { sized_as(&patch) } else { patch.clone() });
        }
        let Some(pod_set) = pod_sets.iter_mut().find(|pod_set| pod_set.name == name) else { continue };
        let selectors = patch.node_selector.iter().chain(pod_set.node_selector.iter());
        pod_set.node_selector = selectors.map(|(key, value)| (key.clone(), value.clone())).collect();
        if !patch.tolerations.is_empty() {
            pod_set.tolerations = patch.tolerations;
        }
        if !patch.terms.is_empty() {
            pod_set.terms = patch.terms;
        }
    }
    for pod_set in &mut pod_sets {
        (pod_set.path, pod_set.annotations_path) =
            (FieldPath::new("spec.runtimePatches"), FieldPath::new("spec.runtimeRef"));
    }
    if runtime.is_none() {
        unreachable.push(UnreachablePods {
            field: FieldPath::new("spec.runtimeRef"),
            what: format!("its pod templates are in the runtime `{}`, which was not found", RuntimeRef::of(root).name),
            fix: "create the runtime first, or check it together with this file",
        });
    }

    let ours = |list: &str, mark: &str| {
        let entries = root.at(list).filter(|entries| entries.is_list())?.items();
        Some(
            entries
                .map(|entry| {
                    entry.at(mark).is_some_and(|mark| {
                        mark.get(MANAGER).is_some() || mark.text("").is_some_and(|text| text == MANAGER)
                    })
                })
                .collect(),
        )
    };
    let patches = Patches {
        patches: ours("spec.runtimePatches", "manager"),
        overrides: ours("spec.podTemplateOverrides", "metadata.annotations"),
    };
    Ok((pod_sets, patches))
}

impl Patches {
    /// Whether the TrainJob has neither list. After we have written both, that means a Trainer that knows neither.
    pub fn are_absent(&self) -> bool {
        self.patches.is_none() && self.overrides.is_none()
    }

    /// JSON Patch operations that replace our entries with ones that give each job these terms.
    ///
    /// With neither list present, the Trainer's version is unknown. An API server drops the list that its CRD lacks, so
    /// `both` writes the two; a file gets the current one alone.
    pub fn write(&self, jobs: &[(&Name, &[Term])], both: bool) -> Vec<Value> {
        let jobs = || jobs.iter().filter(|(_, terms)| !terms.is_empty());
        let spec = |terms: &[Term]| AFFINITY_KEYS.iter().rev().fold(json!(terms), |inner, key| json!({ *key: inner }));
        let mut operations = Vec::new();
        if self.patches.is_some() || self.overrides.is_none() {
            let jobs: Vec<Value> = jobs()
                .map(|(name, terms)| json!({"name": name, "template": {"spec": {"template": {"spec": spec(terms)}}}}))
                .collect();
            let entry =
                json!({"manager": MANAGER, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}}});
            let entries = if jobs.is_empty() { Vec::new() } else { vec![entry] };
            replace_ours("/spec/runtimePatches", self.patches.as_deref(), entries, &mut operations);
        }
        if self.patches.is_none() && (both || self.overrides.is_some()) {
            let entries = jobs().map(|(name, terms)| json!({"targetJobs": [{"name": name}], "metadata": {"annotations": {MANAGER: "true"}}, "spec": spec(terms)}));
            replace_ours("/spec/podTemplateOverrides", self.overrides.as_deref(), entries.collect(), &mut operations);
        }
        operations
    }
}

fn replace_ours(list: &str, existing: Option<&[bool]>, entries: Vec<Value>, operations: &mut Vec<Value>) {
    let Some(existing) = existing else {
        operations.extend((!entries.is_empty()).then(|| json!({"op": "add", "path": list, "value": entries})));
        return;
    };
    let ours = existing.iter().enumerate().rev().filter(|(_, ours)| **ours);
    operations.extend(ours.map(|(index, _)| json!({"op": "remove", "path": format!("{list}/{index}")})));
    operations
        .extend(entries.into_iter().map(|entry| json!({"op": "add", "path": format!("{list}/-"), "value": entry})));
}
