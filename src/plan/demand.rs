//! The pods to plan for, from CSV files, manifests and the live cluster, with each pod counted once.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use serde::Deserialize;

use super::Error;
use super::csv::Csv;
use crate::catalog::{Baseline, GpuVendor, Gpus, InvalidValue};
use crate::input::{self, LoadOptions, Notices, PodSource, Purpose};
use crate::k8s::annotation::ALLOWED_FLAVORS;
use crate::k8s::{Name, Quantity, Requirement};
use crate::manifest::Source;
use crate::placement::{Arrival, Guard, read_workload};
use crate::plan::packing::ResourceVector;
use crate::snapshot::Snapshot;
use crate::text::listed;
use crate::workload::{OwnerRef, PodSet, Role, Workload};

/// Pods that are alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demand {
    pub name: String,
    /// The name with its namespace and kind, which is shown when other pods have the same name.
    pub long_name: String,
    pub request: ResourceVector,
    pub limit: ResourceVector,
    pub count: u64,
    pub constraints: NodeConstraints,
}

/// Where pods may run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeConstraints {
    /// The node affinity's terms, each joined with the node selector. A node must meet one, unless there are none.
    pub terms: Vec<Vec<Requirement>>,
    pub baselines: Vec<Baseline>,
    /// The vendor of the GPUs, if the pod names their resource. A row of a CSV file does not.
    pub gpu: Option<GpuVendor>,
    /// The GPUs that meet the pod's GPU baselines, if it has any.
    pub acceptable_gpus: Option<Gpus>,
}

/// Constraints that the plan does not model, each with the pods that have it.
#[derive(Clone, Default)]
pub struct Unmodelled(BTreeMap<String, BTreeSet<String>>);

impl Unmodelled {
    pub fn add(&mut self, constraint: impl Into<String>, pods: &str) {
        self.0.entry(constraint.into()).or_default().insert(pods.to_owned());
    }

    pub fn sentences(&self) -> Vec<String> {
        self.0.iter().map(|(constraint, pods)| format!("{constraint} (on {})", listed(pods, "and"))).collect()
    }
}

/// Everything that a plan must find room for.
pub struct Demands {
    pub snapshot: Snapshot,
    pub pods: Vec<Demand>,
    /// The DaemonSets. Each has one pod on every node that meets its constraints.
    pub daemons: Vec<Demand>,
    pub unmodelled: Unmodelled,
}

pub fn amounts(cpu: Quantity, memory: Quantity, gpus: u64, pods: u64) -> ResourceVector {
    ResourceVector::new(cpu.milli().max(0) as u64, memory.units().max(0) as u64, gpus, pods)
}

/// Reads the CSV files among the input and takes them out of `options`, so that the loader gets only manifests.
fn take_csv_pods(options: &mut LoadOptions, notices: &mut Notices) -> Result<Vec<Demand>, Error> {
    let mut pods = Vec::new();
    let (paths, texts) = (std::mem::take(&mut options.paths), std::mem::take(&mut options.texts));
    let mut read_text = |source: Source, must_be_csv: bool| -> Result<(), Error> {
        match Csv::find(&source) {
            Some(csv) => pods.extend(csv.pods(notices)?),
            None if must_be_csv => return Err(Csv::missing_header(&source, "name,cpu,memory,gpu,replicas").into()),
            None => options.texts.push(source),
        }
        Ok(())
    };
    let mut seen = HashSet::new();
    for path in paths {
        if !seen.insert(path.canonicalize().unwrap_or(path.clone())) {
            continue;
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if path.is_dir() || ["yaml", "yml", "json"].contains(&extension.as_str()) {
            options.paths.push(path);
        } else {
            // Any other file, or standard input, is told by its content. `.csv`, `.tsv` and their like must be CSV.
            read_text(Source::read(&path)?, extension.ends_with("sv"))?;
        }
    }
    for text in texts {
        read_text(text, false)?;
    }
    Ok(pods)
}

/// An object that has pods, with the fields that decide whether and how often they are counted.
struct Parsed<'a> {
    source: &'a PodSource,
    workload: Workload,
    /// The object's own owner references. For a Deployment, [`Workload::owners`] holds those of its template instead.
    owners: Vec<OwnerRef>,
    admitted: bool,
}

/// The few fields that [`Workload`] does not keep.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    metadata: Option<MetadataOutline>,
    #[serde(rename = "spec")]
    _spec: Option<SpecOutline>,
    status: Option<StatusOutline>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MetadataOutline {
    owner_references: Option<Vec<OwnerRef>>,
}

/// [`Workload::copies`] has the count. It is read here as well, so that one which is no number stops the plan.
#[derive(Deserialize)]
struct SpecOutline {
    #[serde(rename = "replicas")]
    _replicas: Option<u32>,
}

#[derive(Deserialize)]
struct StatusOutline {
    admission: Option<serde::de::IgnoredAny>,
}

impl<'a> Parsed<'a> {
    fn new(source: &'a PodSource, namespace: &str, snapshot: &Snapshot) -> Result<Self, Error> {
        let place = || source.origin.clone().unwrap_or(format!("a {} in the cluster", source.kind));
        let unreadable = |error| Error::UnreadableWorkload { place: place(), error };
        let workload = read_workload(source.layout, &source.json, namespace, snapshot);
        let outline: Outline = crate::k8s::from_json(&source.json).map_err(unreadable)?;
        Ok(Self {
            source,
            workload: workload.map_err(unreadable)?,
            owners: outline.metadata.and_then(|metadata| metadata.owner_references).unwrap_or_default(),
            admitted: outline.status.is_some_and(|status| status.admission.is_some()),
        })
    }

    fn place(&self) -> String {
        let object = format!("{} {}/{}", self.source.kind, self.workload.namespace, self.workload.name);
        self.source.origin.as_ref().map_or(object.clone(), |origin| format!("{origin}: {object}"))
    }

    fn key(&self) -> (Name, Name, Name) {
        (self.workload.namespace.clone(), self.source.kind.clone(), self.workload.name.clone())
    }

    /// Returns the kinds and names of the object's owners, the nearest first. A ReplicaSet is seldom in the input, so
    /// the name of its Deployment is worked out from the Pod's `pod-template-hash` label.
    fn owners(&self) -> impl Iterator<Item = (Name, Name)> {
        self.owners.iter().flat_map(|owner| {
            let hash = self.workload.labels.value("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
            let deployment = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
            [(owner.kind.clone(), owner.name.clone())]
                .into_iter()
                .chain(deployment.map(|name| ("Deployment".into(), name.into())))
        })
    }
}

/// Drops each object that is defined again later, and each whose pods another object already stands for.
fn counted_once<'a>(all: Vec<Parsed<'a>>, notices: &mut Notices) -> Vec<Parsed<'a>> {
    let latest: HashMap<_, usize> = all.iter().enumerate().map(|(index, object)| (object.key(), index)).collect();
    let mut kept = Vec::new();
    for (index, object) in all.into_iter().enumerate() {
        let is_in_file = object.source.origin.is_some();
        let is_kueue_workload = object.workload.kind.role == Role::Workload;
        // Objects that have only a `generateName` are all different.
        let is_replaced = latest.get(&object.key()) != Some(&index) && !object.workload.name.ends_with('-');
        if is_replaced && is_in_file {
            notices.note(format_args!("{} is defined again later, and only the last is counted", object.place()));
        }
        // A live Workload that has been admitted is counted through its Pods.
        let is_running = is_kueue_workload && object.admitted && !is_in_file;
        let is_counted_by_owner = object.owners().any(|(kind, name)| {
            // A Pod that a Node owns is a static pod, which the kubelet runs by itself.
            if kind == "Node" {
                return true;
            }
            // A Pod stands for its own Workload, but not for the other objects that it creates.
            let owner_stands_for_it = kind != "Pod" || is_kueue_workload;
            owner_stands_for_it && latest.contains_key(&(object.workload.namespace.clone(), kind, name))
        });
        if !(is_replaced || is_running || is_counted_by_owner) {
            kept.push(object);
        }
    }
    kept
}

impl Demands {
    /// Reads the pods of every CSV file, manifest and live object that `options` names.
    pub fn load(mut options: LoadOptions, notices: &mut Notices) -> Result<Self, Error> {
        let pods = take_csv_pods(&mut options, notices)?;
        let input = input::load(Purpose::Plan, options, notices)?;
        let parsed = input.pod_sources.iter().map(|source| Parsed::new(source, &input.namespace, &input.snapshot));
        let objects = counted_once(parsed.collect::<Result<_, _>>()?, notices);
        let mut demands =
            Self { snapshot: input.snapshot, pods, daemons: Vec::new(), unmodelled: Unmodelled::default() };
        for object in objects {
            demands.add(&object).map_err(|error| Error::WorkloadBaseline { place: object.place(), error })?;
        }
        demands.pods = merged_and_named(demands.pods);
        // Where the input has the Pods of a DaemonSet and not the DaemonSet itself, one of them stands for it.
        demands.daemons = demands.daemons.into_iter().unique_by(|daemon| daemon.long_name.clone()).collect();
        Ok(demands)
    }

    fn add(&mut self, object: &Parsed) -> Result<(), InvalidValue> {
        let workload = &object.workload;
        // A Pod or a Workload is named after its outermost owner, so that the pods of one job form one set.
        let owner =
            if matches!(object.source.kind.as_str(), "Pod" | "Workload") { object.owners().last() } else { None };
        let (kind, name) = owner.unwrap_or((object.source.kind.clone(), workload.name.clone()));
        let name = name.trim_end_matches('-');
        for unreachable in &workload.unreachable {
            self.unmodelled.add(format!("pods that are not counted, as {}", unreachable.what), name);
        }
        // A DaemonSet takes its room on every node, so it is not given a default queue whose baseline would limit it.
        let is_new = object.source.origin.is_some() && kind != "DaemonSet";
        let guard = Guard::of(workload, if is_new { Arrival::Manifest } else { Arrival::Stored }, &self.snapshot);
        for pod_set in &workload.pod_sets {
            let name = if workload.pod_sets.len() > 1 { format!("{name}/{}", pod_set.name) } else { name.to_owned() };
            let long_name = format!("{}/{}/{name}", workload.namespace, kind.to_lowercase());
            let demand = Demand {
                long_name,
                count: u64::from(pod_set.count) * u64::from(workload.copies),
                ..demand(name, &guard, pod_set, &self.snapshot, &mut self.unmodelled)?
            };
            let list = if kind == "DaemonSet" { &mut self.daemons } else { &mut self.pods };
            list.push(demand);
        }
        Ok(())
    }
}

/// What one pod of `pod_set` asks for and where it may run. Its constraints that the plan ignores go into `ignored`.
fn demand(
    name: String,
    guard: &Guard<'_>,
    pod_set: &PodSet,
    cluster: &Snapshot,
    ignored: &mut Unmodelled,
) -> Result<Demand, InvalidValue> {
    let mut unmodelled = |constraint: &str| ignored.add(constraint, &name);
    let (mut gpu, mut gpus) = (None, 0);
    for (resource, amount) in pod_set.requests.iter().filter(|(name, _)| !matches!(name.as_str(), "cpu" | "memory")) {
        match GpuVendor::of_resource(resource) {
            Some(vendor) => (gpu, gpus) = (Some(vendor), amount.units() as u64),
            None => unmodelled(&format!("requests for {resource}")),
        }
    }
    pod_set
        .other_constraints
        .iter()
        .copied()
        .chain(pod_set.claims_devices.then_some("resourceClaims"))
        .for_each(&mut unmodelled);
    if pod_set.terms.iter().any(|term| !term.match_fields.is_empty()) {
        unmodelled("matchFields");
    }
    if [&guard.workload.annotations, &pod_set.annotations].iter().any(|all| all.get(ALLOWED_FLAVORS).is_some()) {
        unmodelled(ALLOWED_FLAVORS);
    }

    let baseline = guard.pod_set_baseline(pod_set, cluster);
    let gpu_baseline = guard.pod_set_gpu_baseline(pod_set);
    let acceptable_gpus = gpu_baseline.filter.map(|filter| filter.accepts);
    for (source, error) in baseline.unreadable.into_iter().chain(gpu_baseline.unreadable) {
        // The webhook refuses a workload whose own baseline cannot be read, and only warns of an admin's.
        if guard.is_own_source(&source) {
            return Err(error);
        }
        unmodelled(&format!("the baseline of {source}, which cannot be read"));
    }
    let baselines = baseline.sources.into_iter().map(|sourced| sourced.baseline).collect();
    let selector = pod_set.node_selector.requirements();
    let terms = pod_set.terms.iter().filter(|term| !term.is_empty());
    let mut terms: Vec<_> = terms.map(|term| [&selector[..], &term.match_expressions].concat()).collect();
    if terms.is_empty() && !selector.is_empty() {
        terms.push(selector);
    }

    let read = |all: &crate::workload::Amounts, gpus, pods| {
        let of = |resource| all.get(resource).copied().unwrap_or_default();
        amounts(of("cpu"), of("memory"), gpus, pods)
    };
    let (request, limit) = (read(&pod_set.requests, gpus, 1), read(&pod_set.limits, 0, 0));
    if request == ResourceVector::new(0, 0, 0, 1) {
        unmodelled("the real use of pods that request nothing");
    }
    Ok(Demand {
        name,
        request,
        limit,
        constraints: NodeConstraints { terms, baselines, gpu, acceptable_gpus },
        ..Demand::default()
    })
}

/// Joins the equal pods of one owner, and gives every set a name of its own.
fn merged_and_named(pods: Vec<Demand>) -> Vec<Demand> {
    let mut merged: Vec<Demand> = Vec::new();
    let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for demand in pods.into_iter().filter(|demand| demand.count > 0) {
        let key = (demand.long_name.clone(), demand.request, demand.limit, demand.constraints.terms.clone());
        let alike = alike.entry(key).or_default();
        match alike.iter().find(|&&index| merged[index].constraints == demand.constraints) {
            Some(&index) => merged[index].count = merged[index].count.saturating_add(demand.count),
            None => {
                alike.push(merged.len());
                merged.push(demand);
            }
        }
    }
    let mut uses: HashMap<String, usize> = HashMap::new();
    merged.iter().for_each(|demand| *uses.entry(demand.name.clone()).or_default() += 1);
    let mut taken: HashMap<String, usize> = HashMap::new();
    for demand in merged.iter_mut().filter(|demand| uses[&demand.name] > 1) {
        let number = taken.entry(demand.long_name.clone()).or_default();
        *number += 1;
        demand.name = if *number == 1 { demand.long_name.clone() } else { format!("{}#{number}", demand.long_name) };
    }
    merged
}
