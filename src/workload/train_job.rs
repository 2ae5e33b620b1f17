//! TrainJob, whose pod templates are in a runtime and can only be patched.
//!
//! The node selector terms in a patch replace the runtime's, and the last patch wins. So we add our patch last, and
//! repeat in it the terms that were in force before it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::json::Json;
use super::kinds::replicated_job;
use super::pod::{AFFINITY_KEYS, PodSet, PodSpec};
use super::resources::Resources;
use super::{Amounts, MAX_POD_SETS, Metadata, UnreachablePods, topology};
use crate::k8s::{FieldPath, Labels, Name, ParseError, Term};

/// Marks our entries: it is the `manager` of a runtime patch, and the key of an annotation on a template override.
const MANAGER: &str = "flavorguard.dev/affinity";
const PATCHED_JOBS: &str = "spec.runtimePatches.[].trainingRuntimeSpec.template.spec.replicatedJobs.[]";
/// The label by which a runtime says which part of a TrainJob's spec configures a job.
const STEP_LABEL: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
/// What Trainer calls the job that runs the training, and the container in it that `resourcesPerNode` is for.
const NODE: &str = "node";
/// The most that a TrainJob's patches may add up to, with each counted once for every job that it targets. It is what
/// the API server takes in one request.
const MAX_PATCHES_MIB: usize = 3;

/// A TrainingRuntime or a ClusterTrainingRuntime.
#[derive(Clone, Debug, PartialEq)]
pub struct Runtime {
    pub metadata: Metadata,
    jobs: Vec<RuntimeJob>,
    launcher: Launcher,
}

/// Whether a runtime has an MPI launcher, which is then its trainer job, beside the job `node`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Launcher {
    None,
    /// The launcher only starts the nodes.
    Apart,
    /// The launcher is one of the nodes.
    AsNode,
}

#[derive(Clone, Debug, PartialEq)]
struct RuntimeJob {
    pod_set: PodSet,
    /// Whether this is the job that a TrainJob's `spec.trainer` configures.
    is_trainer: bool,
    /// The pod template as JSON, from which the pod set is read again once a TrainJob has changed its resources.
    template: String,
}

/// A TrainJob's `spec.runtimeRef`.
#[derive(Clone, Debug, PartialEq)]
pub struct RuntimeRef {
    pub name: Name,
    /// True for a TrainingRuntime, and false for a ClusterTrainingRuntime.
    pub namespaced: bool,
}

/// The two lists in which a TrainJob can patch its runtime, as far as we need them to replace our entries. A list that
/// the TrainJob lacks is None.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patches {
    /// For each entry of `runtimePatches`, whether it is ours.
    patches: Option<Vec<bool>>,
    /// For each entry of `podTemplateOverrides`, whether it is ours. Trainer 2.1 has this list in place of
    /// `runtimePatches`.
    overrides: Option<Vec<bool>>,
}

impl Runtime {
    pub fn parse(json: &str) -> Result<Self, ParseError> {
        let root = Json::new(json);
        let replicated_jobs = root.each("spec.template.spec.replicatedJobs.[]", FieldPath::default());
        let step = |job: &Json<'_>| job.at("template.metadata.labels")?.get(STEP_LABEL)?.text("");
        let has_labelled_trainer =
            replicated_jobs.iter().any(|(_, job)| step(job).is_some_and(|step| step == "trainer"));
        let mut jobs = Vec::new();
        for (path, job) in replicated_jobs {
            let Some(template) = job.at("template.spec.template") else { continue };
            let name = job.text("name").unwrap_or_default();
            let is_trainer = step(job).map_or(name == NODE && !has_labelled_trainer, |step| step == "trainer");
            let count = root.count("spec.mlPolicy.numNodes").filter(|_| is_trainer).unwrap_or(replicated_job(job));
            let pod_set = PodSet::from_template(template, path.keys("template.spec.template"), name, count)?;
            jobs.push(RuntimeJob { pod_set, is_trainer, template: template.raw().to_owned() });
        }
        let launcher = match root.at("spec.mlPolicy.mpi") {
            None => Launcher::None,
            Some(mpi) if mpi.is_true("runLauncherAsNode") => Launcher::AsNode,
            Some(_) => Launcher::Apart,
        };
        Ok(Self { metadata: root.parse("metadata", &FieldPath::default())?, jobs, launcher })
    }

    /// Whether a TrainJob's `resourcesPerNode` is for `job`.
    fn takes_resources(&self, job: &RuntimeJob) -> bool {
        job.is_trainer || (self.launcher == Launcher::AsNode && job.pod_set.name == NODE)
    }

    /// How many pods `job` has in a TrainJob that asks for `nodes`.
    fn count(&self, job: &RuntimeJob, nodes: Option<u32>) -> u32 {
        let is_node = job.pod_set.name == NODE;
        match (self.launcher, nodes) {
            (Launcher::None, Some(nodes)) if job.is_trainer => nodes,
            (Launcher::Apart, Some(nodes)) if is_node => nodes,
            (Launcher::AsNode, Some(nodes)) if is_node => nodes.saturating_sub(1).max(1),
            _ => job.pod_set.count,
        }
    }
}

impl RuntimeRef {
    pub(super) fn of(root: &Json<'_>) -> Self {
        let namespaced = root.text("spec.runtimeRef.kind").is_some_and(|kind| kind == "TrainingRuntime");
        Self { name: root.text("spec.runtimeRef.name").unwrap_or_default(), namespaced }
    }
}

/// The runtime's jobs as this TrainJob sizes and patches them, and the lists in which it patches them.
pub fn pod_sets(
    root: &Json<'_>,
    runtime: Option<&Runtime>,
    unreachable: &mut Vec<UnreachablePods>,
) -> Result<(Vec<PodSet>, Patches), ParseError> {
    let trainer = TrainerSize::of(root)?;
    let sized = |runtime: &Runtime| runtime.jobs.iter().map(|job| trainer.applied_to(job, runtime)).collect();
    let mut pod_sets: Vec<PodSet> = runtime.map(sized).unwrap_or_default();

    let template_patches = template_patches(root);
    if template_patches.iter().map(|(_, template, _)| template.raw().len()).sum::<usize>() > MAX_PATCHES_MIB << 20 {
        let message = format!(
            "the patches to the pod templates, each counted once for every job that it targets, add up to more than {MAX_PATCHES_MIB} MiB, which is flavorguard's limit"
        );
        return Err(ParseError { field: FieldPath::new("spec"), message });
    }
    let mut selectors: BTreeMap<Name, Vec<Labels>> = BTreeMap::new();
    for (name, template, path) in template_patches {
        // The caller refuses a workload with this many pod sets.
        if pod_sets.len() > MAX_POD_SETS {
            break;
        }
        let mut spec: PodSpec = template.parse("spec", &path)?;
        let mut count = 1;
        if runtime.is_none() && name == NODE {
            spec.add_containers([trainer.resources.clone()]);
            count = trainer.nodes.unwrap_or(1);
        }
        let topology = template.at("metadata.annotations").and_then(topology::from_annotations);
        let mut patch = PodSet { topology, ..spec.into_pod_set(path.key("spec"), name.clone(), count) };
        // Without the runtime, a job's terms are known only if a patch replaces them. Such a job can still be guarded.
        if runtime.is_none() && !patch.terms.is_empty() && pod_sets.iter().all(|pod_set| pod_set.name != name) {
            pod_sets.push(patch.clone());
        }
        if let Some(pod_set) = pod_sets.iter_mut().find(|pod_set| pod_set.name == name) {
            selectors.entry(name).or_default().push(std::mem::take(&mut patch.node_selector));
            apply_patch(pod_set, patch);
        }
    }
    for pod_set in &mut pod_sets {
        // The patches' node selectors are merged into the job's, and the last one wins where several have a key.
        let patched = selectors.remove(&pod_set.name).unwrap_or_default();
        let labels = patched.iter().rev().chain([&pod_set.node_selector]).flat_map(Labels::iter);
        pod_set.node_selector = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
        // The paths so far point into the runtime, and a finding must name a field of the TrainJob.
        pod_set.path = FieldPath::new("spec.runtimePatches");
        pod_set.annotations_path = FieldPath::new("spec.runtimeRef");
    }
    if runtime.is_none() {
        unreachable.push(UnreachablePods {
            field: FieldPath::new("spec.runtimeRef"),
            what: format!("its pod templates are in the runtime `{}`, which was not found", RuntimeRef::of(root).name),
            fix: "create the runtime first, or check it together with this file",
        });
    }
    let patches = Patches {
        patches: our_entries(root, "spec.runtimePatches", "manager"),
        overrides: our_entries(root, "spec.podTemplateOverrides", "metadata.annotations"),
    };
    Ok((pod_sets, patches))
}

/// What a TrainJob's `spec.trainer` says about the job that runs the training.
struct TrainerSize {
    nodes: Option<u32>,
    resources: Resources,
}

impl TrainerSize {
    fn of(root: &Json<'_>) -> Result<Self, ParseError> {
        let resources = root.parse("spec.trainer.resourcesPerNode", &FieldPath::default())?;
        Ok(Self { nodes: root.count("spec.trainer.numNodes"), resources })
    }

    fn has_resources(&self) -> bool {
        self.resources.names().next().is_some()
    }

    fn applied_to(&self, job: &RuntimeJob, runtime: &Runtime) -> PodSet {
        let count = runtime.count(job, self.nodes);
        let merged = if self.has_resources() && runtime.takes_resources(job) { self.merged_into(job) } else { None };
        PodSet { count, min_count: count, ..merged.unwrap_or_else(|| job.pod_set.clone()) }
    }

    /// `job` with these resources laid over those of its `node` container, one request or limit at a time, as Trainer
    /// 2.3 does it. None if the job has no container.
    fn merged_into(&self, job: &RuntimeJob) -> Option<PodSet> {
        let (index, _) = node_container(&Json::new(&job.template))?;
        let mut template: Value = serde_json::from_str(&job.template).ok()?;
        let resources =
            json!({"requests": as_json(&self.resources.requests), "limits": as_json(&self.resources.limits)});
        let container = template.pointer_mut(&format!("/spec/containers/{index}"))?;
        json_patch::merge(container, &json!({"resources": resources}));
        let PodSet { path, name, count, .. } = &job.pod_set;
        PodSet::from_template(&Json::new(&template.to_string()), path.clone(), name.clone(), *count).ok()
    }
}

fn as_json(amounts: &Amounts) -> Value {
    amounts.iter().map(|(name, amount)| (name.as_str(), amount.to_string())).collect()
}

/// The index and the resources of a template's `node` container, or else of its first.
fn node_container(template: &Json<'_>) -> Option<(usize, Resources)> {
    let containers = || template.at("spec.containers").into_iter().flat_map(Json::items).enumerate();
    let named = containers().find(|(_, container)| container.text("name").is_some_and(|name| name == NODE));
    let (index, container) = named.or_else(|| containers().next())?;
    Some((index, container.parse("resources", &FieldPath::default()).ok()?))
}

/// See [`super::Workload::inherited_resources`].
pub fn inherited_resources(root: &Json<'_>, runtime: Option<&Runtime>) -> Result<Vec<Name>, ParseError> {
    let trainer = TrainerSize::of(root)?;
    let Some(runtime) = runtime.filter(|_| trainer.has_resources()) else { return Ok(Vec::new()) };
    let mut inherited = BTreeSet::new();
    for job in runtime.jobs.iter().filter(|job| runtime.takes_resources(job)) {
        let Some((_, own)) = node_container(&Json::new(&job.template)) else { continue };
        let is_inherited = |name: &&Name| {
            trainer.resources.request(name).is_none() && own.request(name).is_some_and(|amount| amount.is_positive())
        };
        inherited.extend(own.names().filter(is_inherited).cloned());
    }
    Ok(inherited.into_iter().collect())
}

/// The TrainJob's patches to pod templates, in the order in which they apply. Each is the name of the job that it
/// patches, the partial template, and that template's path.
fn template_patches<'a, 'j>(root: &'a Json<'j>) -> Vec<(Name, &'a Json<'j>, FieldPath)> {
    let mut patches = Vec::new();
    for (path, entry) in root.each("spec.podTemplateOverrides.[]", FieldPath::default()) {
        for (_, target) in entry.each("targetJobs.[]", FieldPath::default()) {
            patches.push((target.text("name").unwrap_or_default(), entry, path.clone()));
        }
    }
    for (path, job) in root.each(PATCHED_JOBS, FieldPath::default()) {
        if let Some(template) = job.at("template.spec.template") {
            patches.push((job.text("name").unwrap_or_default(), template, path.keys("template.spec.template")));
        }
    }
    patches
}

/// A patch's tolerations, its terms and its request for a topology, if it has any, replace the job's.
fn apply_patch(pod_set: &mut PodSet, patch: PodSet) {
    pod_set.topology = patch.topology.or(pod_set.topology.take());
    if !patch.tolerations.is_empty() {
        pod_set.tolerations = patch.tolerations;
    }
    if !patch.terms.is_empty() {
        pod_set.terms = patch.terms;
    }
}

/// For each entry of the list at `list`, whether it is ours: whether its field `marker` is [`MANAGER`], or is a map
/// with that key. None if there is no such list.
fn our_entries(root: &Json<'_>, list: &str, marker: &str) -> Option<Vec<bool>> {
    let names_us =
        |value: &Json<'_>| value.get(MANAGER).is_some() || value.text("").is_some_and(|text| text == MANAGER);
    let entries = root.at(list).filter(|entries| entries.is_list())?.items();
    Some(entries.map(|entry| entry.at(marker).is_some_and(names_us)).collect())
}

impl Patches {
    /// Whether the TrainJob has neither list. If that is so after we have written both, the API server has dropped
    /// them, because the installed Trainer knows neither.
    pub fn are_absent(&self) -> bool {
        self.patches.is_none() && self.overrides.is_none()
    }

    /// JSON Patch operations that replace our entries with ones that give each job these terms.
    ///
    /// If the TrainJob has neither list, the version of Trainer is unknown. Set `both` to write the two lists then: an
    /// API server drops the one that its CRD lacks. Nothing would drop it from a file, so without `both` only
    /// `runtimePatches` is written.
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
            let metadata = || json!({"annotations": {MANAGER: "true"}});
            let entries = jobs().map(
                |(name, terms)| json!({"targetJobs": [{"name": name}], "metadata": metadata(), "spec": spec(terms)}),
            );
            replace_ours("/spec/podTemplateOverrides", self.overrides.as_deref(), entries.collect(), &mut operations);
        }
        operations
    }
}

/// Adds the operations that remove our `existing` entries from the list at the pointer `list`, and append `entries` to
/// it.
fn replace_ours(list: &str, existing: Option<&[bool]>, entries: Vec<Value>, operations: &mut Vec<Value>) {
    let Some(existing) = existing else {
        if !entries.is_empty() {
            operations.push(json!({"op": "add", "path": list, "value": entries}));
        }
        return;
    };
    // Entries are removed from the end, so that the indexes of the others stay valid.
    let ours = existing.iter().enumerate().rev().filter(|(_, ours)| **ours);
    operations.extend(ours.map(|(index, _)| json!({"op": "remove", "path": format!("{list}/{index}")})));
    operations
        .extend(entries.into_iter().map(|entry| json!({"op": "add", "path": format!("{list}/-"), "value": entry})));
}
