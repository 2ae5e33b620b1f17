//! Why Kueue marks a ClusterQueue inactive, after `updateQueueStatus` in its scheduler's cache and the controllers of
//! its two kinds of admission check.

use std::collections::BTreeSet;
use std::fmt;

use super::{Flavor, Key, Kind, Snapshot};
use crate::k8s::{Condition, FieldPath, Name};
use crate::kueue::{self, AdmissionCheck, CheckReference, ClusterQueue, group_path};
use crate::text::{listed, shortened};

/// The reasons of a queue's `Active` condition that are worked out here from the objects themselves. The condition is
/// older than any change under review, so it is quoted only for other reasons.
const EXPLAINED_REASONS: [&str; 7] = [
    "Stopped",
    "FlavorNotFound",
    "AdmissionCheckNotFound",
    CHECK_INACTIVE,
    "MultipleMultiKueueAdmissionChecks",
    "MultiKueueAdmissionCheckAppliedPerFlavor",
    "MultiKueueWithProvisioningRequest",
];
const CHECK_INACTIVE: &str = "AdmissionCheckInactive";

/// One cause of a queue's being inactive, and the field of the queue that leads to it. It displays as a clause.
#[derive(Clone, Debug, PartialEq)]
pub struct Inactivity<'a> {
    pub field: FieldPath,
    pub cause: InactiveCause<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InactiveCause<'a> {
    /// An object does not exist. `named_by` is the object that names it, unless the queue itself does.
    Missing {
        key: Key,
        named_by: Option<Key>,
    },
    SeveralMultiKueueChecks(Vec<&'a Name>),
    /// The `onFlavors` of a MultiKueue check are not exactly the queue's flavors.
    MultiKueueOnSomeFlavors(&'a Name),
    MultiKueueBesideProvisioning {
        multikueue: &'a Name,
        provisioning: &'a Name,
    },
    /// The `parameters` of a check do not point to an object of the kind that its controller needs.
    WrongParameters {
        check: &'a Name,
        needs: Kind,
    },
    /// A check's controller says why the check is not active or, with None, has not answered at all.
    InactiveCheck(&'a AdmissionCheck, Option<&'a Condition>),
    /// Kueue says so, for a reason that none of the others covers.
    Reported(&'a Condition),
}

impl AdmissionCheck {
    /// The kind of object that the check's controller reads its settings from, if that is one of Kueue's.
    fn parameters_kind(&self) -> Option<Kind> {
        let multikueue = self.spec.is_multikueue().then_some(Kind::MultiKueueConfig);
        multikueue.or(self.spec.is_provisioning().then_some(Kind::ProvisioningRequestConfig))
    }

    /// The object that holds the check's settings, if it names one of the right kind.
    pub(super) fn parameters_key(&self) -> Option<Key> {
        let (kind, named) = (self.parameters_kind()?, self.spec.parameters.as_ref()?);
        let is_right = named.api_group == kueue::GROUP && named.kind == kind.name() && !named.name.is_empty();
        is_right.then(|| Key::new(kind, None, &named.name))
    }
}

impl Snapshot {
    /// Everything that keeps `queue` inactive, other than its `stopPolicy`.
    pub fn inactivity<'a>(&'a self, queue: &'a ClusterQueue) -> Vec<Inactivity<'a>> {
        let mut causes = Vec::new();
        self.add_flavor_causes(queue, &mut causes);
        for reference in &queue.admission_checks {
            let of_check = self.check_causes(reference, queue).into_iter();
            causes.extend(of_check.map(|cause| Inactivity { field: reference.path.clone(), cause }));
        }
        self.add_multikueue_causes(queue, &mut causes);

        let is_explained = |condition: &&Condition| {
            EXPLAINED_REASONS.contains(&condition.reason.as_str())
                || (condition.reason == "TopologyNotFound" && self.knows(Kind::Topology))
        };
        if let Some(condition) = queue.inactive.as_ref().filter(|one| causes.is_empty() && !is_explained(one)) {
            causes.push(Inactivity {
                field: FieldPath::new("status.conditions"),
                cause: InactiveCause::Reported(condition),
            });
        }
        causes
    }

    /// The Topology that a flavor names, if that does not exist and Kueue looks for it.
    pub fn missing_topology(&self, flavor: &Flavor) -> Option<Key> {
        let key = Key::new(Kind::Topology, None, flavor.resource.spec.topology_name.as_ref()?);
        let is_used = self.kueue_configuration().is_none_or(|known| known.has_feature("TopologyAwareScheduling", true));
        (is_used && self.is_missing(&key)).then_some(key)
    }

    fn add_flavor_causes(&self, queue: &ClusterQueue, causes: &mut Vec<Inactivity<'_>>) {
        for (index, group) in queue.resource_groups.iter().enumerate() {
            for (position, quotas) in group.flavors.iter().enumerate() {
                let own_key = || Key::new(Kind::ResourceFlavor, None, &quotas.name);
                let cause = match self.flavor(&quotas.name).map(|flavor| self.missing_topology(flavor)) {
                    None => InactiveCause::Missing { key: own_key(), named_by: None },
                    // A MultiKueue manager leaves topology to its workers.
                    Some(Some(key)) if !self.is_multikueue(queue) => {
                        InactiveCause::Missing { key, named_by: Some(own_key()) }
                    }
                    Some(_) => continue,
                };
                causes.push(Inactivity { field: group_path(index).key("flavors").index(position).key("name"), cause });
            }
        }
    }

    /// Why one of the queue's admission checks is not active.
    fn check_causes<'a>(&'a self, reference: &'a CheckReference, queue: &ClusterQueue) -> Vec<InactiveCause<'a>> {
        let own_key = Key::new(Kind::AdmissionCheck, None, &reference.name);
        let Some(check) = self.admission_check(&reference.name) else {
            return vec![InactiveCause::Missing { key: own_key, named_by: None }];
        };
        let parameters = check.parameters_key();
        match (check.parameters_kind(), &parameters) {
            (Some(needs), None) => return vec![InactiveCause::WrongParameters { check: &reference.name, needs }],
            (_, Some(key)) if self.is_missing(key) => {
                return vec![InactiveCause::Missing { key: key.clone(), named_by: Some(own_key) }];
            }
            _ => {}
        }
        let settings = parameters.as_ref().and_then(|key| self.get(key));
        // One worker cluster is enough to keep a MultiKueue check active.
        let workers = settings.map(|settings| settings.references()).unwrap_or_default();
        if !workers.is_empty() && workers.iter().all(|worker| self.is_missing(worker)) {
            return workers
                .into_iter()
                .map(|key| InactiveCause::Missing { key, named_by: parameters.clone() })
                .collect();
        }
        let is_inactive = match check.active_condition() {
            // The controller has yet to notice that the settings are there.
            Some(stale) if settings.is_some() && ["BadParametersRef", "BadConfig"].contains(&&*stale.reason) => false,
            Some(condition) => !condition.is_true(),
            // A check has no condition in a file, or just after it was created, so it takes Kueue's word as well.
            None => queue.inactive.as_ref().is_some_and(|condition| condition.reason == CHECK_INACTIVE),
        };
        Vec::from_iter(is_inactive.then(|| InactiveCause::InactiveCheck(check, check.active_condition())))
    }

    /// A MultiKueue check must be the queue's only one, must cover all of its flavors, and rules out provisioning.
    fn add_multikueue_causes<'a>(&self, queue: &'a ClusterQueue, causes: &mut Vec<Inactivity<'a>>) {
        let checks_that = |is_kind: fn(&AdmissionCheck) -> bool| {
            queue.admission_checks.iter().filter(move |one| self.admission_check(&one.name).is_some_and(is_kind))
        };
        let multikueue: Vec<&CheckReference> = checks_that(|check| check.spec.is_multikueue()).collect();
        let Some(first) = multikueue.first() else { return };
        let mut add = |field: FieldPath, cause| causes.push(Inactivity { field, cause });
        if let Some(second) = multikueue.iter().find(|other| other.name != first.name) {
            let names = multikueue.iter().map(|check| &check.name).collect();
            add(second.path.clone(), InactiveCause::SeveralMultiKueueChecks(names));
        }
        let flavors: BTreeSet<&Name> = queue.flavors().map(|flavor| &flavor.name).collect();
        for check in &multikueue {
            if !check.on_flavors.is_empty() && BTreeSet::from_iter(&check.on_flavors) != flavors {
                add(check.path.clone().key("onFlavors"), InactiveCause::MultiKueueOnSomeFlavors(&check.name));
            }
        }
        for check in checks_that(|check| check.spec.is_provisioning()) {
            let cause =
                InactiveCause::MultiKueueBesideProvisioning { multikueue: &first.name, provisioning: &check.name };
            add(check.path.clone(), cause);
        }
    }
}

impl fmt::Display for Inactivity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |condition: &Condition| {
            let text = if condition.message.is_empty() { condition.reason.as_str() } else { &condition.message };
            format!("\"{}\"", shortened(text.trim_end_matches('.'), 300))
        };
        match &self.cause {
            InactiveCause::Missing { key, named_by: None } => write!(f, "{key} does not exist"),
            InactiveCause::Missing { key, named_by: Some(by) } => write!(f, "{by} names {key}, which does not exist"),
            InactiveCause::SeveralMultiKueueChecks(names) => {
                write!(f, "Kueue allows one MultiKueue check in a queue, and this one has {}", listed(names, "and"))
            }
            InactiveCause::MultiKueueOnSomeFlavors(check) => {
                write!(f, "the onFlavors of the MultiKueue check {check} are not exactly the queue's flavors")
            }
            InactiveCause::MultiKueueBesideProvisioning { multikueue, provisioning } => {
                write!(
                    f,
                    "Kueue does not allow the provisioning check {provisioning} beside the MultiKueue check {multikueue}"
                )
            }
            InactiveCause::WrongParameters { check, needs } => {
                write!(f, "the parameters of AdmissionCheck {check} do not name a {}", needs.name())
            }
            InactiveCause::InactiveCheck(check, Some(condition)) => {
                write!(f, "AdmissionCheck {} is not active, and says {}", check.metadata.name, quoted(condition))
            }
            InactiveCause::InactiveCheck(AdmissionCheck { metadata, spec, .. }, None) => {
                write!(
                    f,
                    "the controller {} has not marked AdmissionCheck {} active",
                    spec.controller_name, metadata.name
                )
            }
            InactiveCause::Reported(condition) => write!(f, "Kueue says {}", quoted(condition)),
        }
    }
}
