//! The findings that stand, and which of them a change can alter. No I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::admission;
use crate::crd::{FlavorPolicyStatus, QueueFinding, QueueStatus};
use crate::finding::{Finding, Severity};
use crate::k8s::Name;
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::text::shortened;

/// With these, a status stays far below what the API server will store, at any cluster size.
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
    /// By their worst finding, and then by name.
    queues: BTreeSet<(Reverse<Option<Severity>>, Name)>,
    denials: usize,
    warnings: usize,
}

pub struct FindingIndex {
    /// The cluster as it was last judged.
    cluster: Snapshot,
    findings: HashMap<Key, Vec<Finding>>,
    /// For each name that is referred to, whether or not it exists, the objects that refer to it.
    referrers: HashMap<Key, HashSet<Key>>,
    selections: HashMap<Name, Selection>,
}

impl FindingIndex {
    /// Nothing is judged until the first [`Self::sweep`].
    pub fn new(cluster: Snapshot) -> Self {
        Self { cluster, findings: HashMap::new(), referrers: HashMap::new(), selections: HashMap::new() }
    }

    /// Judges every object.
    pub fn sweep(&mut self, cluster: Snapshot, report: &mut impl FnMut(Change<'_>)) {
        self.cluster = cluster;
        self.referrers.clear();
        self.selections.clear();
        let stored = self.cluster.objects().filter(|object| object.kind() != Kind::Node).map(Object::key);
        let keys: BTreeSet<Key> = stored.chain(self.findings.keys().cloned()).collect();
        for key in &keys {
            self.judge(key, report);
            self.index(key, true);
        }
    }

    /// Judges what `changed` can affect, and returns how many objects that was.
    pub fn update(&mut self, cluster: Snapshot, changed: &HashSet<Key>, report: &mut impl FnMut(Change<'_>)) -> usize {
        let setting = |cluster: &Snapshot| (cluster.clouds(), cluster.platform());
        if changed.iter().any(|key| matches!(key.kind, Kind::FlavorPolicy | Kind::MachineFamily))
            || setting(&cluster) != setting(&self.cluster)
        {
            self.sweep(cluster, report);
            return self.cluster.objects().count();
        }
        let affected = self.affected(&cluster, changed);
        affected.iter().for_each(|key| self.index(key, false));
        self.cluster = cluster;
        for key in &affected {
            self.judge(key, report);
            self.index(key, true);
        }
        affected.len()
    }

    fn affected(&self, next: &Snapshot, changed: &HashSet<Key>) -> BTreeSet<Key> {
        // The objects whose referrers are affected with them.
        let mut sources: HashSet<Key> = changed.iter().filter(|key| key.kind != Kind::Node).cloned().collect();
        if changed.iter().any(|key| matches!(key.kind, Kind::Node | Kind::NodePool | Kind::ResourceFlavor)) {
            let moved = next.flavors().filter(|flavor| {
                self.cluster.flavor(flavor.name()).is_none_or(|was| !Arc::ptr_eq(&was.machines, &flavor.machines))
            });
            sources.extend(moved.map(|flavor| Key::new(Kind::ResourceFlavor, None, flavor.name())));
        }
        let mut affected = BTreeSet::new();
        for key in changed.iter().filter(|key| matches!(key.kind, Kind::ClusterQueue | Kind::Cohort)) {
            // A cohort's members are judged against each other, and a flavor under the policies of its queues.
            for reference in references(key, &self.cluster).into_iter().chain(references(key, next)) {
                if reference.kind == Kind::Cohort {
                    sources.insert(reference);
                } else {
                    affected.insert(reference);
                }
            }
        }
        affected.extend(sources.iter().filter_map(|key| self.referrers.get(key)).flatten().cloned());
        affected.extend(sources);
        affected
    }

    fn judge(&mut self, key: &Key, report: &mut impl FnMut(Change<'_>)) {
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

    /// Enters an object and its findings in the indexes, or takes them out.
    fn index(&mut self, key: &Key, present: bool) {
        for reference in references(key, &self.cluster) {
            let referrers = self.referrers.entry(reference.clone()).or_default();
            if present {
                referrers.insert(key.clone());
            } else if referrers.remove(key) && referrers.is_empty() {
                self.referrers.remove(&reference);
            }
        }
        let Some(Object::ClusterQueue(queue)) = self.cluster.get(key) else { return };
        let severities = || self.findings.get(key).into_iter().flatten().map(|finding| finding.severity);
        let entry = (Reverse(severities().max()), key.name.clone());
        for policy in self.cluster.policies_for(queue) {
            let selection = self.selections.entry(policy.metadata.name.clone()).or_default();
            if present {
                selection.queues.insert(entry.clone())
            } else {
                selection.queues.remove(&entry)
            };
            for severity in severities() {
                let count = if severity == Severity::Deny { &mut selection.denials } else { &mut selection.warnings };
                *count = count.saturating_add_signed(if present { 1 } else { -1 });
            }
        }
    }

    /// Each policy's name and status. It depends on the stored objects alone, so every replica arrives at the same.
    pub fn statuses(&self) -> impl Iterator<Item = (&Name, FlavorPolicyStatus)> {
        self.cluster
            .policies()
            .map(|policy| &policy.metadata.name)
            .map(|name| (name, self.selections.get(name).map(|selection| self.status(selection)).unwrap_or_default()))
    }

    fn status(&self, selection: &Selection) -> FlavorPolicyStatus {
        let mut room = MAX_FINDINGS;
        let queues = selection.queues.iter().take(MAX_QUEUES).map(|(_, name)| {
            let findings = self.findings.get(&Key::new(Kind::ClusterQueue, None, name)).into_iter().flatten();
            let findings: Vec<_> = findings.take(room).map(summary).collect();
            room -= findings.len();
            QueueStatus { name: name.to_string(), findings }
        });
        let count = |count: usize| count.try_into().unwrap_or(i32::MAX);
        FlavorPolicyStatus {
            selected_queues: count(selection.queues.len()),
            denials: count(selection.denials),
            warnings: count(selection.warnings),
            queues: queues.collect(),
        }
    }
}

/// The flavors, admission checks, cohorts above it or ClusterQueue that an object names.
fn references(key: &Key, cluster: &Snapshot) -> Vec<Key> {
    let object = cluster.get(key).filter(|_| key.kind != Kind::ResourceFlavor);
    object.map(|object| admission::object_references(object, cluster)).unwrap_or_default()
}

/// One object's findings, by what stays the same when only their wording or figures change.
fn by_identity(findings: &[Finding]) -> BTreeMap<(&'static str, &[Name], Severity, usize), &Finding> {
    let mut repeats = HashMap::new();
    let keyed = findings.iter().map(|finding| {
        let repeat = repeats.entry((finding.identity(), finding.severity)).and_modify(|n| *n += 1).or_insert(0);
        ((finding.rule, finding.names.as_slice(), finding.severity, *repeat), finding)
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
