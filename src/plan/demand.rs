//! The pods to plan for, from sheets, manifests and the live cluster, with each pod counted once.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, anyhow};
use serde::Deserialize;

use super::csv::Csv;
use crate::admission::read_workload;
use crate::catalog::{Baseline, GpuVendor};
use crate::cli::output::say;
use crate::input::{InputArgs, PodSource};
use crate::k8s::annotation::{ALLOWED_FLAVORS, CPU_BASELINE, CPU_TOLERANCE};
use crate::k8s::{Name, Quantity, Requirement};
use crate::manifest::Source;
use crate::placement::{QueueLookup, inherited_baseline};
use crate::plan::packing::ResourceVector;
use crate::snapshot::Snapshot;
use crate::text::listed;
use crate::workload::{OwnerRef, PodSet, Role, Workload};

/// Pods that are alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demand {
    pub name: String,
    /// With its namespace and kind, for when the name alone is taken.
    pub long_name: String,
    pub request: ResourceVector,
    pub limit: ResourceVector,
    pub count: u64,
    pub constraints: NodeConstraints,
}

/// Where pods may run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeConstraints {
    /// Alternatives, each with the node selector in it. With none, any node will do.
    pub terms: Vec<Vec<Requirement>>,
    pub baselines: Vec<Baseline>,
    /// Known where the pod names its GPUs' resource.
    pub gpu: Option<GpuVendor>,
}

/// Constraints that the plan does not model, each with the pods that have it.
#[derive(Default)]
pub struct Unmodelled(BTreeMap<String, BTreeSet<String>>);

impl Unmodelled {
    pub fn add(&mut self, constraint: impl Into<String>, pods: &str) {
        self.0.entry(constraint.into()).or_default().insert(pods.to_owned());
    }

    pub fn sentences(&self) -> Vec<String> {
        self.0.iter().map(|(constraint, pods)| format!("{constraint} (on {})", listed(pods, "and"))).collect()
    }
}

pub struct Demands {
    pub snapshot: Snapshot,
    pub pods: Vec<Demand>,
    /// One of each runs on every node that it may.
    pub daemons: Vec<Demand>,
    pub unmodelled: Unmodelled,
}

pub fn amounts(cpu: Quantity, memory: Quantity, gpus: u64, pods: u64) -> ResourceVector {
    ResourceVector::new(cpu.milli().max(0) as u64, memory.units().max(0) as u64, gpus, pods)
}

pub fn load(input: &InputArgs) -> anyhow::Result<Demands> {
    let (mut pods, mut manifests, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    let mut seen = HashSet::new();
    for path in input.paths.iter().filter(|path| seen.insert(path.canonicalize().unwrap_or(path.to_path_buf()))) {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if path.is_dir() || ["yaml", "yml", "json"].contains(&extension.as_str()) {
            manifests.push(path.clone());
            continue;
        }
        let source = Source::read(path).map_err(|error| anyhow!("{error}"))?;
        match Csv::find(&source) {
            Some(sheet) => pods.extend(sheet.pods()?),
            None if extension.ends_with("sv") => {
                return Err(Csv::missing_header(&source, "name,cpu,memory,gpu,replicas"));
            }
            None => texts.push(source),
        }
    }
    let sources = input.load_pod_sources(&manifests, texts)?;
    let mut demands =
        Demands { snapshot: sources.snapshot, pods, daemons: Vec::new(), unmodelled: Unmodelled::default() };
    let parsed = sources.all.iter().map(|source| Parsed::new(source, &sources.namespace, &demands.snapshot));
    for object in counted_once(parsed.collect::<anyhow::Result<_>>()?) {
        demands.add(&object).with_context(|| object.place())?;
    }
    demands.pods = merged_and_named(demands.pods);
    Ok(demands)
}

struct Parsed<'a> {
    source: &'a PodSource,
    workload: Workload,
    /// Its own, which for a Deployment are not those of [`Workload::owners`].
    owners: Vec<OwnerRef>,
    admitted: bool,
    replicas: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outline {
    metadata: Option<Box<Outline>>,
    spec: Option<Box<Outline>>,
    status: Option<Box<Outline>>,
    owner_references: Option<Vec<OwnerRef>>,
    replicas: Option<u32>,
    admission: Option<serde::de::IgnoredAny>,
}

impl<'a> Parsed<'a> {
    fn new(source: &'a PodSource, namespace: &str, snapshot: &Snapshot) -> anyhow::Result<Self> {
        let place = || source.origin.clone().unwrap_or(format!("a {} in the cluster", source.kind));
        let workload = read_workload(source.layout, &source.json, namespace, snapshot);
        let outline: Outline = crate::k8s::from_json(&source.json).with_context(place)?;
        Ok(Self {
            source,
            workload: workload.with_context(place)?,
            owners: outline.metadata.and_then(|metadata| metadata.owner_references).unwrap_or_default(),
            admitted: outline.status.is_some_and(|status| status.admission.is_some()),
            replicas: outline.spec.and_then(|spec| spec.replicas),
        })
    }

    fn place(&self) -> String {
        let object = format!("{} {}/{}", self.source.kind, self.workload.namespace, self.workload.name);
        self.source.origin.as_ref().map_or(object.clone(), |origin| format!("{origin}: {object}"))
    }

    fn key(&self) -> (Name, Name, Name) {
        (self.workload.namespace.clone(), self.source.kind.clone(), self.workload.name.clone())
    }

    /// The kinds and names of what made it, the nearest first. A Pod's labels tell which Deployment is behind its
    /// ReplicaSet, which is seldom in the input.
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
fn counted_once(all: Vec<Parsed>) -> Vec<Parsed> {
    let latest: HashMap<_, usize> = all.iter().enumerate().map(|(index, object)| (object.key(), index)).collect();
    let kept = all.into_iter().enumerate().filter(|(index, object)| {
        // Objects that have only a `generateName` are all different.
        let replaced = latest.get(&object.key()) != Some(index) && !object.workload.name.ends_with('-');
        if replaced && object.source.origin.is_some() {
            say("note", format_args!("{} is defined again later, and only the last is counted", object.place()));
        }
        let running_workload =
            object.workload.kind.role == Role::Workload && object.admitted && object.source.origin.is_none();
        let counted_elsewhere = object.owners().any(|(kind, name)| {
            // A Pod that a Node owns is the kubelet's own, and a Pod's children are not in its template.
            let stands_for_it = kind != "Pod" || object.workload.kind.role == Role::Workload;
            kind == "Node" || (stands_for_it && latest.contains_key(&(object.workload.namespace.clone(), kind, name)))
        });
        !(replaced || running_workload || counted_elsewhere)
    });
    kept.map(|(_, object)| object).collect()
}

impl Demands {
    fn add(&mut self, object: &Parsed) -> anyhow::Result<()> {
        let workload = &object.workload;
        let own = (object.source.kind.clone(), workload.name.clone());
        let (kind, name) =
            object.owners().last().filter(|_| matches!(own.0.as_str(), "Pod" | "Workload")).unwrap_or(own);
        let name = name.trim_end_matches('-');
        for unreachable in &workload.unreachable {
            self.unmodelled.add(format!("pods that are not counted, as {}", unreachable.what), name);
        }
        let copies = if workload.kind.name == "Deployment" { object.replicas.unwrap_or(1) } else { workload.copies };
        for pod_set in &workload.pod_sets {
            let name = if workload.pod_sets.len() > 1 { format!("{name}/{}", pod_set.name) } else { name.to_owned() };
            let long_name = format!("{}/{}/{name}", workload.namespace, kind.to_lowercase());
            let demand = Demand {
                long_name,
                count: u64::from(pod_set.count) * u64::from(copies),
                ..self.demand(name, workload, pod_set)?
            };
            if kind != "DaemonSet" {
                self.pods.push(demand);
            } else if !self.daemons.iter().any(|daemon| daemon.long_name == demand.long_name) {
                self.daemons.push(demand);
            }
        }
        Ok(())
    }

    fn demand(&mut self, name: String, workload: &Workload, pod_set: &PodSet) -> anyhow::Result<Demand> {
        let mut unmodelled = |constraint: &str| self.unmodelled.add(constraint, &name);
        let (mut gpu, mut gpus) = (None, 0);
        for (resource, amount) in pod_set.requests.iter().filter(|(name, _)| !matches!(name.as_str(), "cpu" | "memory"))
        {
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

        let inherited = inherited_baseline(workload, QueueLookup::of(workload, &self.snapshot), &self.snapshot);
        for (source, _) in &inherited.unreadable {
            unmodelled(&format!("the baseline of {source}, which cannot be read"));
        }
        let mut baselines: Vec<_> = inherited.sources.into_iter().map(|demand| demand.baseline).collect();
        for annotations in [&workload.annotations, &pod_set.annotations] {
            annotations.get(ALLOWED_FLAVORS).into_iter().for_each(|_| unmodelled(ALLOWED_FLAVORS));
            if let Some(baseline) = annotations.value(CPU_BASELINE) {
                let (catalog, clouds) = (self.snapshot.catalog(), self.snapshot.clouds());
                baselines.push(Baseline::parse(baseline, annotations.value(CPU_TOLERANCE), catalog, clouds)?);
            }
        }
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
        Ok(Demand { name, request, limit, constraints: NodeConstraints { terms, baselines, gpu }, ..Demand::default() })
    }
}

/// Joins the equal pods of one maker, and gives every set a name of its own.
fn merged_and_named(pods: Vec<Demand>) -> Vec<Demand> {
    let mut merged: Vec<Demand> = Vec::new();
    let mut alike: HashMap<_, Vec<usize>> = HashMap::new();
    for demand in pods.into_iter().filter(|demand| demand.count > 0) {
        let alike = alike.entry((demand.long_name.clone(), demand.request, demand.limit)).or_default();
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
