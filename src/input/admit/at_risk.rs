//! Of the stored workloads whose affinity is older than today's baselines, which are at risk.
//!
//! The affinity matters only until the pods are placed. From then on, the flavor that Kueue gave the workload and the
//! Nodes that its Pods are on say whether any harm is done.

use std::collections::{BTreeSet, HashMap};

use crate::activity::{Activity, Assignment, KueueWorkload, Pod};
use crate::catalog::GpuVendor;
use crate::finding::{Finding, ObjectRef, Severity};
use crate::input::{Input, Item, Notices};
use crate::k8s::Name;
use crate::manifest::Origin;
use crate::placement::{Acceptability, Arrival, Guard, Placement, PodSetPlacement, read_workload};
use crate::snapshot::{NodeClass, Snapshot};
use crate::standing::{Baselines, Hardware, Standing};
use crate::text::{counted, listed, printable};
use crate::workload::Role;

enum Risk {
    /// Its flavors keep its pods within the baselines, or it is a Pod and so never leaves its Node.
    None,
    /// Its pods are on Nodes that meet the baselines, and nothing would keep a replacement there.
    OnlyIfReplaced,
    /// Pods of it are yet to be placed, or are on Nodes of which too little is known.
    Open,
    /// It is in the wrong place already, as this clause says.
    Realized(String),
}

impl Input {
    /// Drops, softens or sharpens each finding on a stored workload's affinity, by where the workload runs. A note names the
    /// workloads that need nothing done.
    pub fn weigh_by_placement(&self, findings: &mut Vec<(Option<&Origin>, Finding)>, notices: &mut Notices) {
        let is_weighed =
            |origin: &Option<&Origin>, finding: &Finding| origin.is_none() && finding.rule == "unguarded-workload";
        let stale = findings.iter().filter(|(origin, finding)| is_weighed(origin, finding));
        let stale: BTreeSet<&ObjectRef> = stale.map(|(_, finding)| &finding.object).collect();
        if stale.is_empty() {
            return;
        }
        let pods = pods_by_owner(&self.activity);
        let classes = self.snapshot.all_nodes().nodes.with_nodes();
        let nodes = classes.flat_map(|(class, nodes)| nodes.map(move |node| (&node.metadata.name, class))).collect();
        let items = self.items.iter().filter(|item| stale.contains(&item.object));
        let risk = |item: &Item| risk(item, pods.get(&item.uid).map_or(&[], Vec::as_slice), &nodes, self);
        let risks: HashMap<&ObjectRef, Risk> = items.filter_map(|item| Some((&item.object, risk(item)?))).collect();

        findings.retain_mut(|(origin, finding)| {
            match risks.get(&finding.object).filter(|_| is_weighed(origin, finding)) {
                Some(Risk::None) => return false,
                Some(Risk::OnlyIfReplaced) => {
                    finding.severity = Severity::Warn;
                    finding.message = format!(
                        "its Pods now run on nodes that meet the baseline, but a Pod that replaces one of them may not: {}",
                        finding.message
                    );
                    finding.help =
                        "let it finish. If its Pods are replaced before then, check again".to_owned();
                }
                Some(Risk::Realized(harm)) => finding.message = format!("{}; {}", printable(harm), finding.message),
                Some(Risk::Open) | None => {}
            }
            true
        });
        let safe: BTreeSet<_> =
            risks.iter().filter(|(_, risk)| matches!(risk, Risk::None)).map(|(object, _)| *object).collect();
        if !safe.is_empty() {
            let count = counted(safe.len() as u64, "workload");
            let verb = if safe.len() == 1 { "runs" } else { "run" };
            notices.note(format_args!(
            "{count} with an outdated node affinity {verb} on nodes that meet the baseline anyway, and can be left to finish: {}",
            listed(safe, "and")
        ));
        }
    }
}

/// The unfinished Pods, under the uid of each object that they are the pods of: their own, their controller's, their
/// Workload's and its job's.
fn pods_by_owner(activity: &Activity) -> HashMap<&Name, Vec<&Pod>> {
    let mut by_owner: HashMap<&Name, Vec<&Pod>> = HashMap::new();
    for pod in activity.pods().filter(|pod| !pod.is_finished()) {
        let workload = activity.workload_of_pod(pod);
        let jobs = workload.iter().flat_map(|workload| &workload.owners).filter(|owner| owner.kind != "Pod");
        let owners = jobs.chain(&pod.controller).map(|owner| &owner.uid);
        let uids: BTreeSet<&Name> = owners.chain(workload.map(|workload| &workload.uid)).chain([&pod.uid]).collect();
        uids.into_iter().for_each(|uid| by_owner.entry(uid).or_default().push(pod));
    }
    by_owner
}

fn risk(item: &Item, pods: &[&Pod], nodes: &HashMap<&Name, &NodeClass>, input: &Input) -> Option<Risk> {
    let (cluster, activity, (kind, json)) = (&input.snapshot, &input.activity, item.workload()?);
    let workload = read_workload(kind, json, item.namespace(), cluster).ok()?;
    let placement = Placement::decide(Guard::of(&workload, Arrival::Stored, cluster), cluster);
    let queued: Vec<&KueueWorkload> = match kind.role {
        Role::Workload => Vec::from_iter(activity.workload(&workload.namespace, &workload.name)),
        _ => activity.workloads_of(&item.object, &item.uid).filter(|queued| !queued.is_finished()).collect(),
    };
    let assignments = || queued.iter().filter(|queued| queued.holds_quota()).flat_map(|queued| &queued.assignments);

    let mut is_every_pod_within = !pods.is_empty();
    for pod in pods {
        let Some(node) = &pod.node else {
            is_every_pod_within = false;
            continue;
        };
        let assignment = assignments().find(|one| pod.pod_set().is_none_or(|name| one.pod_set == *name));
        for placed in pod_sets_named(pod.pod_set(), &placement) {
            let (hardware, baselines) = (hardware(nodes.get(node).copied(), assignment, cluster), baselines(placed));
            if let Some(shortfall) = hardware.shortfall(&baselines) {
                return Some(Risk::Realized(format!("Pod {} runs on Node {node}, which is {shortfall}", pod.name)));
            }
            is_every_pod_within &= hardware.standing(&baselines) != Standing::Unknown;
        }
    }

    let is_admitted = !queued.is_empty() && queued.iter().all(|queued| queued.holds_quota());
    let mut is_every_flavor_within = is_admitted;
    // The Workload of a pod group also has the pod sets of the other members.
    let own_role = pods.first().and_then(|pod| pod.pod_set()).filter(|_| kind.forms_groups);
    for assignment in assignments().filter(|one| own_role.is_none_or(|role| one.pod_set == *role)) {
        for placed in pod_sets_named(Some(&assignment.pod_set), &placement) {
            if let Some(harm) = wrong_flavor(assignment, placed) {
                return Some(Risk::Realized(harm));
            }
            is_every_flavor_within &=
                hardware(None, Some(assignment), cluster).standing(&baselines(placed)) > Standing::Unknown;
        }
    }
    let is_past_queue = is_admitted || placement.guard.local_queue.is_none();
    Some(match (is_every_flavor_within, is_past_queue && is_every_pod_within) {
        (true, _) => Risk::None,
        (false, true) if kind.forms_groups => Risk::None,
        (false, true) => Risk::OnlyIfReplaced,
        (false, false) => Risk::Open,
    })
}

/// The pod set that Kueue knows by `name`. Where that cannot be told, each pod set's demands count.
fn pod_sets_named<'p>(name: Option<&Name>, placement: &'p Placement<'_>) -> Vec<&'p PodSetPlacement<'p>> {
    let is_named =
        |placed: &&PodSetPlacement<'_>| name.is_some_and(|name| placed.pod_set.name.eq_ignore_ascii_case(name));
    match placement.pod_sets.iter().find(is_named) {
        Some(placed) => vec![placed],
        None => placement.pod_sets.iter().collect(),
    }
}

fn wrong_flavor(assignment: &Assignment, placed: &PodSetPlacement<'_>) -> Option<String> {
    let is_assigned = |name: &Name| assignment.flavors.iter().any(|(_, flavor)| flavor == name);
    let flavor = placed.candidates().find(|flavor| flavor.is_unwanted() && is_assigned(flavor.name()))?;
    let why = match flavor.acceptability {
        Acceptability::NotAllowed => "allowed-flavors leaves out".to_owned(),
        _ => format!("is below the {}", placed.describe_baselines().unwrap_or_default()),
    };
    Some(format!("Kueue has admitted it to flavor `{}`, which {why}", flavor.name()))
}

fn baselines(placed: &PodSetPlacement<'_>) -> Baselines {
    Baselines { cpu: placed.baseline.clone(), gpu: placed.gpu_baseline.clone() }
}

fn hardware<'a>(node: Option<&'a NodeClass>, assignment: Option<&Assignment>, cluster: &'a Snapshot) -> Hardware<'a> {
    let flavor_of = |resource: &str| cluster.flavor(assignment?.flavors.get(resource)?);
    let gpu_flavor = GpuVendor::ALL.iter().find_map(|vendor| flavor_of(vendor.resource()));
    Hardware { node, flavor: flavor_of("cpu").or(gpu_flavor), gpu_flavor, catalog: cluster.catalog() }
}

#[cfg(test)]
mod tests;
