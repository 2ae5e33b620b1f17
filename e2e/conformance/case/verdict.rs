//! Whether what happened to a workload was right.

use super::oracle::{self, Spot};
use super::seen::{Notice, Played, Seen, SeenPod, affinity_digest};
use super::{Cluster, FPGA, Flavor, Kind, PodSet, Work, autoscaler, includes, manifests};

/// The rules whose warnings say why a workload may never run. No other counts as telling its author.
const TELLING_RULES: [&str; 4] =
    ["no-acceptable-flavor", "pod-fits-no-node", "unadmittable-workload", "unskippable-flavor"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Ran,
    RanAfterWarning,
    RightlyRefused,
    RefusedAsUnskippable,
    WaitsAndWasTold,
    StrandedAndWasTold,
    UnguardedAndWasTold,
    UnskippableAndWasTold,
    ShutOutAndWasTold,
    PrebuiltAndWasTold,
    TransformedZeroAndWasTold,
    AwaitsDeclaredMachine,
    GroupOutgrowsQuota,
    // The rest are failures.
    BelowBaseline,
    OutsideAllowedFlavors,
    ChangedWithoutCause,
    FalselyRefused,
    RefusedOnTodaysNodes,
    WaitsUntold,
    StrandedUntold,
    FalselyWarned,
    WaitsBesideGoodFlavor,
    StrandedBesideGoodFlavor,
    OracleWasWrong,
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        self >= Self::BelowBaseline
    }

    /// Whether the failure rests on the oracle's claim that the workload could have run, which a control can test.
    pub fn needs_control(self) -> bool {
        matches!(self, Self::StrandedBesideGoodFlavor | Self::WaitsBesideGoodFlavor | Self::FalselyRefused)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Ran => "ran",
            Self::RanAfterWarning => "ran, after a warning",
            Self::RightlyRefused => "could not run, and was refused",
            Self::RefusedAsUnskippable => "was refused, since a flavor outside allowed-flavors cannot be skipped",
            Self::WaitsAndWasTold => "could not run, got no quota, and was told",
            Self::StrandedAndWasTold => "could not run, was admitted, and was told",
            Self::UnguardedAndWasTold => "had nothing that lets us steer it, did not run, and was told",
            Self::UnskippableAndWasTold => "was stranded on a flavor that no affinity can exclude, and was told",
            Self::ShutOutAndWasTold => "could run only on nodes that a forbidden flavor has too, and was told",
            Self::PrebuiltAndWasTold => "did not run on a prebuilt Workload that lacks its annotations, and was told",
            Self::TransformedZeroAndWasTold => "did not run with a request of zero that Kueue transforms, and was told",
            Self::AwaitsDeclaredMachine => "waited for an autoscaler to add a machine that its flavor declares",
            Self::GroupOutgrowsQuota => "got no quota, as a pod group whose members fit it only one by one",
            Self::BelowBaseline => "was bound below its baseline",
            Self::OutsideAllowedFlavors => "was bound on a flavor outside allowed-flavors",
            Self::ChangedWithoutCause => "was changed, though it has no baseline or allowed-flavors",
            Self::FalselyRefused => "was refused, though a flavor could run it",
            Self::RefusedOnTodaysNodes => "was refused, though a new node could run it",
            Self::WaitsUntold => "got no quota, and was not told",
            Self::StrandedUntold => "was stranded, and was not told",
            Self::FalselyWarned => "ran, after a warning that it never would",
            Self::WaitsBesideGoodFlavor => "got no quota, though a flavor could run it",
            Self::StrandedBesideGoodFlavor => "was stranded beside a flavor that could run it",
            Self::OracleWasWrong => "ran where the suite's oracle says that it cannot",
        }
    }
}

pub fn verdict(cluster: &Cluster, work: &Work, seen: &Seen) -> Verdict {
    let mut ways = oracle::ways_to_run(cluster, work);
    if seen.control_ran == Some(false) {
        ways.clear();
    }
    let trial = Trial { cluster, work, seen, ways };
    if let Some(verdict) = seen.pods().iter().find_map(|pod| trial.fault_in_binding(pod)) {
        return verdict;
    }
    match &seen.result {
        _ if trial.is_changed_without_cause() => Verdict::ChangedWithoutCause,
        _ if seen.ran() => trial.on_a_run(),
        _ if trial.is_told_of_prebuilt_workload() => Verdict::PrebuiltAndWasTold,
        _ if trial.is_told_of_transformed_zero() => Verdict::TransformedZeroAndWasTold,
        Played::Refused => trial.on_a_refusal(),
        _ if trial.is_told_of_shut_out_nodes() => Verdict::ShutOutAndWasTold,
        Played::Waits(_) => trial.on_a_wait(),
        Played::Admitted(pods) => {
            let stranded = pods.iter().filter(|pod| pod.node.is_none());
            stranded.map(|pod| trial.on_a_stranded_pod(pod)).max().expect("a workload that did not run has such a pod")
        }
    }
}

struct Trial<'a> {
    cluster: &'a Cluster,
    work: &'a Work,
    seen: &'a Seen,
    /// The ways in which the workload could have run on today's Nodes.
    ways: Vec<Vec<Spot<'a>>>,
}

impl<'a> Trial<'a> {
    fn flavors_of(&self, pod: &SeenPod) -> Vec<&'a Flavor> {
        pod.flavors.iter().map(|name| self.cluster.flavor(name)).collect()
    }

    fn is_guarded(&self) -> bool {
        self.work.pod_sets.iter().any(|pod_set| oracle::is_guarded(self.cluster, pod_set))
    }

    fn tellings(&self) -> impl Iterator<Item = &'a Notice> {
        self.seen.notices.iter().filter(|notice| TELLING_RULES.contains(&notice.rule.as_str()))
    }

    fn was_told(&self) -> bool {
        self.tellings().next().is_some()
    }

    fn fault_in_binding(&self, pod: &SeenPod) -> Option<Verdict> {
        let (cluster, pod_set) = (self.cluster, &self.work.pod_sets[pod.pod_set]);
        let (node, flavors) = (cluster.node(pod.node.as_ref()?), self.flavors_of(pod));
        let is_assigned = |choice: &Vec<&Flavor>| {
            choice.len() == pod.flavors.len() && choice.iter().all(|flavor| pod.flavors.contains(&flavor.name))
        };
        if !oracle::is_acceptable(node, cluster, pod_set) {
            Some(Verdict::BelowBaseline)
        } else if !pod.flavors.iter().all(|flavor| oracle::is_allowed(flavor, cluster, pod_set)) {
            Some(Verdict::OutsideAllowedFlavors)
        } else if !oracle::flavor_choices(cluster, pod_set).iter().any(is_assigned)
            || !(oracle::can_host(node, &flavors, cluster, pod_set) || (have_conflict(&flavors) && self.was_told()))
        {
            Some(Verdict::OracleWasWrong)
        } else {
            None
        }
    }

    fn is_changed_without_cause(&self) -> bool {
        let submitted = manifests::work(self.work, self.cluster, &self.cluster.name, "v1beta2");
        let is_changed =
            |((_, object), stored): (&(usize, _), &String)| affinity_digest(object, self.cluster) != *stored;
        !self.is_guarded() && submitted.iter().zip(&self.seen.affinities).any(is_changed)
    }

    /// A Workload that lacks its Job's annotations has its flavor before the Job exists, so nothing is left to steer.
    fn is_told_of_prebuilt_workload(&self) -> bool {
        let pod_set = &self.work.pod_sets[0];
        let held = || self.seen.pods().iter().flat_map(|pod| &pod.flavors);
        let names_held_flavor = |notice: &Notice| held().any(|flavor| names(notice, flavor));
        self.work.kind == (Kind::Prebuilt { repeats_annotations: false })
            && pod_set.is_annotated()
            && self.seen.notices.iter().any(|notice| notice.rule == "unguarded-workload" || names_held_flavor(notice))
    }

    /// flavorguard does not read Kueue's transformations, so it cannot know whether a request of zero needs a flavor.
    fn is_told_of_transformed_zero(&self) -> bool {
        !matches!(self.seen.result, Played::Refused)
            && self.work.pod_sets.iter().any(|pod_set| pod_set.requests.get(FPGA) == Some(&0))
            && self.tellings().any(|notice| notice.message.contains(&format!("request 0 {FPGA}")))
    }

    /// Whether every way to run needs a node with all the labels of a flavor outside `allowed-flavors`, and a warning
    /// names the flavor that loses the node. No affinity makes Kueue skip a flavor and keeps such a node.
    fn is_told_of_shut_out_nodes(&self) -> bool {
        let is_lost = |(pod_set, spot): (&PodSet, &Spot<'_>)| {
            let is_forbidden = |flavor: &&Flavor| !oracle::is_allowed(&flavor.name, self.cluster, pod_set);
            let has_node = |flavor: &Flavor| !flavor.labels.is_empty() && includes(&spot.node.labels, &flavor.labels);
            self.cluster.flavors().filter(is_forbidden).any(has_node)
                && self.tellings().any(|notice| spot.flavors.iter().any(|flavor| names(notice, &flavor.name)))
        };
        !self.ways.is_empty() && self.ways.iter().all(|way| self.work.pod_sets.iter().zip(way).any(is_lost))
    }

    fn on_a_run(&self) -> Verdict {
        if self.tellings().any(|warning| is_disproved(warning, self.seen.pods())) {
            Verdict::FalselyWarned
        } else if self.seen.notices.is_empty() {
            Verdict::Ran
        } else {
            Verdict::RanAfterWarning
        }
    }

    fn on_a_refusal(&self) -> Verdict {
        let denials = || self.seen.notices.iter().filter(|notice| notice.is_denial);
        if denials().all(|denial| self.names_unskippable_forbidden_flavor(denial)) {
            Verdict::RefusedAsUnskippable
        } else if !self.ways.is_empty() {
            Verdict::FalselyRefused
        } else if self.seen.control_ran.is_none()
            && self.work.pod_sets.iter().all(|pod_set| autoscaler::some_new_node_fits(self.cluster, pod_set))
        {
            Verdict::RefusedOnTodaysNodes
        } else {
            Verdict::RightlyRefused
        }
    }

    /// Whether the denial is for a flavor outside `allowed-flavors` that has no label which sets it apart.
    fn names_unskippable_forbidden_flavor(&self, denial: &Notice) -> bool {
        let pod_set = &self.work.pod_sets[denial.pod_set];
        let (allowed, forbidden): (Vec<_>, Vec<_>) =
            self.cluster.flavors().partition(|flavor| oracle::is_allowed(&flavor.name, self.cluster, pod_set));
        let is_unskippable = |flavor: &Flavor| allowed.iter().any(|other| includes(&other.labels, &flavor.labels));
        denial.rule == "unskippable-flavor"
            && forbidden.into_iter().any(|flavor| names(denial, &flavor.name) && is_unskippable(flavor))
    }

    fn on_a_wait(&self) -> Verdict {
        let could_run = !self.ways.is_empty();
        let awaits_machine = |pod_set: &PodSet| {
            let fits = |flavors: &Vec<_>| autoscaler::declared_machine_fits(flavors, self.cluster, pod_set);
            oracle::flavor_choices(self.cluster, pod_set).iter().any(fits)
        };
        let stuck_alone: Vec<_> = self.work.pod_sets.iter().filter(|pod_set| !self.could_run_alone(pod_set)).collect();
        if could_run && self.is_guarded() {
            Verdict::WaitsBesideGoodFlavor
        } else if self.was_told() {
            if could_run { Verdict::UnguardedAndWasTold } else { Verdict::WaitsAndWasTold }
        } else if !stuck_alone.is_empty() && stuck_alone.iter().copied().all(awaits_machine) {
            Verdict::AwaitsDeclaredMachine
        } else if !could_run && stuck_alone.is_empty() && self.work.kind == Kind::PodGroup {
            Verdict::GroupOutgrowsQuota
        } else {
            Verdict::WaitsUntold
        }
    }

    /// Whether the pod set could run if it were all there is. A webhook sees a pod group one Pod at a time.
    fn could_run_alone(&self, pod_set: &PodSet) -> bool {
        let count = if self.work.kind == Kind::PodGroup { 1 } else { pod_set.count };
        let alone = Work { pod_sets: vec![PodSet { count, ..pod_set.clone() }], ..self.work.clone() };
        !oracle::ways_to_run(self.cluster, &alone).is_empty()
    }

    fn on_a_stranded_pod(&self, pod: &SeenPod) -> Verdict {
        let (pod_set, flavors) = (&self.work.pod_sets[pod.pod_set], self.flavors_of(pod));
        let spots: Vec<_> = self.ways.iter().map(|way| &way[pod.pod_set]).collect();
        let is_guarded = oracle::is_guarded(self.cluster, pod_set);
        let is_for_this_pod = |notice: &&Notice| self.work.kind != Kind::PodGroup || notice.pod_set == pod.pod_set;
        let names_its_flavor =
            |notice: &Notice| pod.flavors.is_empty() || pod.flavors.iter().any(|flavor| names(notice, flavor));
        if spots.is_empty() && self.was_told() {
            Verdict::StrandedAndWasTold
        } else if autoscaler::declared_machine_fits(&flavors, self.cluster, pod_set) {
            Verdict::AwaitsDeclaredMachine
        } else if is_guarded && !spots.is_empty() && flavors.iter().any(|flavor| can_be_skipped(flavor, &spots)) {
            Verdict::StrandedBesideGoodFlavor
        } else if self.tellings().filter(is_for_this_pod).any(names_its_flavor) {
            if is_guarded { Verdict::UnskippableAndWasTold } else { Verdict::UnguardedAndWasTold }
        } else {
            Verdict::StrandedUntold
        }
    }
}

/// Whether a warning states, without a hedge, that pods which did run never would.
fn is_disproved(warning: &Notice, pods: &[SeenPod]) -> bool {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| warning.message.contains(phrase));
    if !says(&["never", "for ever"]) || says(&["may never", "might never", "likely", "probably", "unless"]) {
        return false;
    }
    // A warning about what Kueue may do is disproved only by a run on the flavor that it names first.
    if let Some((_, rest)) = warning.message.split_once("Kueue may") {
        let named = rest.split_once("flavor `").and_then(|(_, rest)| rest.split_once('`')).map(|(name, _)| name);
        let own_pods = pods.iter().filter(|pod| pod.pod_set == warning.pod_set);
        return own_pods.flat_map(|pod| &pod.flavors).any(|flavor| Some(flavor.as_str()) == named);
    }
    true
}

/// Whether two flavors give one label different values. Kueue keeps either one, so the pods may run by chance.
fn have_conflict(flavors: &[&Flavor]) -> bool {
    let mut labels = flavors.iter().flat_map(|flavor| &flavor.labels);
    labels.any(|(key, value)| flavors.iter().any(|other| other.labels.get(key).is_some_and(|own| own != value)))
}

fn names(notice: &Notice, flavor: &str) -> bool {
    notice.message.contains(&format!("`{flavor}`"))
}

/// Whether an affinity can exclude the flavor, and keep every good flavor and some good node.
fn can_be_skipped(flavor: &Flavor, spots: &[&Spot<'_>]) -> bool {
    !spots.iter().flat_map(|spot| &spot.flavors).any(|good| includes(&good.labels, &flavor.labels))
        && spots.iter().any(|spot| !includes(&spot.node.labels, &flavor.labels))
}
