//! The findings that stand on the stored objects, kept up to date by checking again only what a change can alter.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::indirect;
use crate::admission;
use crate::crd::{FlavorPolicyStatus, QueueFinding, QueueStatus};
use crate::finding::{Finding, Severity};
use crate::k8s::Name;
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::text::shortened;

/// With these limits, a status stays far below what the API server will store, at any cluster size.
const MAX_QUEUES: usize = 200;
const MAX_FINDINGS: usize = 200;
const LONGEST_MESSAGE: usize = 500;

pub enum Change<'a> {
    Appeared(&'a Finding),
    Cleared(&'a Finding),
}

/// The queues that one policy selects.
#[derive(Default)]
struct Selection {
    /// The queues, ordered by their worst finding and then by name.
    queues: BTreeSet<(Reverse<Option<Severity>>, Name)>,
    denials: usize,
    warnings: usize,
    would_deny: usize,
}

pub struct FindingIndex {
    /// The cluster as it was when the findings were last brought up to date.
    cluster: Snapshot,
    findings: HashMap<Key, Vec<Finding>>,
    selections: HashMap<Name, Selection>,
}

impl FindingIndex {
    /// Nothing is checked until the first [`Self::sweep`].
    pub fn new(cluster: Snapshot) -> Self {
        Self { cluster, findings: HashMap::new(), selections: HashMap::new() }
    }

    /// Checks every object.
    pub fn sweep(&mut self, cluster: Snapshot, report: &mut impl FnMut(Change<'_>)) {
        self.cluster = cluster;
        self.selections.clear();
        let stored = self.cluster.objects().filter(|object| object.kind() != Kind::Node).map(Object::key);
        let keys: BTreeSet<Key> = stored.chain(self.findings.keys().cloned()).collect();
        for key in &keys {
            self.check(key, report);
            self.index(key, true);
        }
    }

    /// Checks what `changed` can affect, and returns how many objects that was.
    pub fn update(&mut self, cluster: Snapshot, changed: &HashSet<Key>, report: &mut impl FnMut(Change<'_>)) -> usize {
        let setting = |cluster: &Snapshot| (cluster.clouds(), cluster.platform());
        // The first object of a kind makes every reference to another of that kind a missing one.
        let bears_on_all = |kind: Kind| kind.applies_unnamed() || cluster.knows(kind) != self.cluster.knows(kind);
        if changed.iter().any(|key| bears_on_all(key.kind)) || setting(&cluster) != setting(&self.cluster) {
            self.sweep(cluster, report);
            return self.cluster.objects().count();
        }
        let affected = self.affected(&cluster, changed);
        affected.iter().for_each(|key| self.index(key, false));
        self.cluster = cluster;
        for key in &affected {
            self.check(key, report);
            self.index(key, true);
        }
        affected.len()
    }

    /// The changed objects, the flavors whose machines changed with them, all that depends on either, and what
    /// [`indirect`] adds.
    fn affected(&self, next: &Snapshot, changed: &HashSet<Key>) -> BTreeSet<Key> {
        let mut affected: BTreeSet<Key> = changed.iter().filter(|key| key.kind != Kind::Node).cloned().collect();
        // The rules look at a provisioner's objects even for a flavor that it does not serve.
        let has_other_provisioners = changed.iter().any(|key| matches!(key.kind, Kind::NodePool | Kind::ComputeClass));
        let with_other_machines = next.flavors().filter(|flavor| {
            has_other_provisioners
                || self.cluster.flavor(flavor.name()).is_none_or(|was| {
                    !Arc::ptr_eq(&was.machines, &flavor.machines) || indirect::has_other_capacity(was, flavor, next)
                })
        });
        affected.extend(with_other_machines.map(|flavor| Key::new(Kind::ResourceFlavor, None, flavor.name())));
        let dependents = [&self.cluster, next].map(|cluster| cluster.dependents(&affected));
        affected.extend(dependents.into_iter().flatten());
        affected.extend([&self.cluster, next].into_iter().flat_map(|cluster| indirect::affected(cluster, changed)));
        affected
    }

    /// Finds what is wrong with one object now, and reports how that differs from before.
    fn check(&mut self, key: &Key, report: &mut impl FnMut(Change<'_>)) {
        let now =
            self.cluster.get(key).map(|object| admission::own_findings(object, &self.cluster)).unwrap_or_default();
        let before = self.findings.remove(key).unwrap_or_default();
        let (was, is) = (by_identity(&before), by_identity(&now));
        was.iter().filter(|(id, _)| !is.contains_key(id)).for_each(|(_, finding)| report(Change::Cleared(finding)));
        is.iter().filter(|(id, _)| !was.contains_key(id)).for_each(|(_, finding)| report(Change::Appeared(finding)));
        if !now.is_empty() {
            self.findings.insert(key.clone(), now);
        }
    }

    /// Counts a ClusterQueue and its findings into the selection of each policy that selects it, or out again.
    fn index(&mut self, key: &Key, present: bool) {
        let Some(Object::ClusterQueue(queue)) = self.cluster.get(key) else { return };
        for policy in self.cluster.stored_policies_for(Some(queue)) {
            let findings = || shown_by(&policy.metadata.name, self.findings.get(key));
            let entry = (Reverse(findings().map(Finding::severity_if_enforced).max()), key.name.clone());
            let selection = self.selections.entry(policy.metadata.name.clone()).or_default();
            if present {
                selection.queues.insert(entry);
            } else {
                selection.queues.remove(&entry);
            }
            let step = |count: &mut usize| *count = count.saturating_add_signed(if present { 1 } else { -1 });
            for finding in findings() {
                step(if finding.severity == Severity::Deny { &mut selection.denials } else { &mut selection.warnings });
                if finding.severity_if_enforced() > finding.severity {
                    step(&mut selection.would_deny);
                }
            }
        }
    }

    /// Each policy's name and status. A status depends on the stored objects alone, so every replica arrives at the same one.
    pub fn statuses(&self) -> impl Iterator<Item = (&Name, FlavorPolicyStatus)> {
        let status = |name| self.selections.get(name).map(|selection| self.status(name, selection)).unwrap_or_default();
        self.cluster.stored_policies().map(|policy| &policy.metadata.name).map(move |name| (name, status(name)))
    }

    fn status(&self, policy: &Name, selection: &Selection) -> FlavorPolicyStatus {
        let mut room = MAX_FINDINGS;
        let queues = selection.queues.iter().take(MAX_QUEUES).map(|(_, name)| {
            let findings = shown_by(policy, self.findings.get(&Key::new(Kind::ClusterQueue, None, name)));
            let findings: Vec<_> = findings.take(room).map(summary).collect();
            room -= findings.len();
            QueueStatus { name: name.to_string(), findings }
        });
        let count = |count: usize| count.try_into().unwrap_or(i32::MAX);
        FlavorPolicyStatus {
            selected_queues: count(selection.queues.len()),
            denials: count(selection.denials),
            warnings: count(selection.warnings),
            would_deny: count(selection.would_deny),
            queues: queues.collect(),
        }
    }
}

/// The findings on a queue that belong in the status of `policy`: all but the warnings of other policies that only audit.
fn shown_by<'a>(policy: &'a Name, findings: Option<&'a Vec<Finding>>) -> impl Iterator<Item = &'a Finding> {
    let is_shown = move |finding: &&Finding| finding.audit_only.as_ref().is_none_or(|audit| audit.policy == *policy);
    findings.into_iter().flatten().filter(is_shown)
}

/// One object's findings, by what stays the same when only their wording or figures change.
fn by_identity(findings: &[Finding]) -> BTreeMap<(&'static str, &[Name], Severity, usize), &Finding> {
    let mut repeats = HashMap::new();
    let keyed = findings.iter().map(|finding| {
        let severity = finding.severity_if_enforced();
        let repeat = repeats.entry((finding.identity(), severity)).and_modify(|n| *n += 1).or_insert(0);
        ((finding.rule, finding.names.as_slice(), severity, *repeat), finding)
    });
    keyed.collect()
}

fn summary(finding: &Finding) -> QueueFinding {
    QueueFinding {
        rule: finding.rule.to_owned(),
        severity: finding.severity.name().to_owned(),
        field: finding.field.to_string(),
        message: shortened(&finding.message, LONGEST_MESSAGE).into_owned(),
    }
}
