//! Quota that the machines behind a flavor can never provide.

mod capacity;

use std::collections::BTreeSet;

use crate::finding::Severity;
use crate::k8s::annotation::IGNORE;
use crate::k8s::{Name, Quantity};
use crate::kueue::{MAX_FLAVORS, MAX_GROUPS, ResourceGroup};
use crate::rules::engine::queue::{self, PlacedQuota, QueueContext};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Flavor, Key, Kind, Snapshot};
use crate::text::listed;
use capacity::Capacity;

pub const RULE: Rule = Rule {
    id: "quota-over-capacity",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "Quota is above a NodePool's limits, or above what a flavor's Nodes hold when nothing can add Nodes",
    docs: include_str!("quota_over_capacity.md"),
    checks: &[
        Check::Queue(check_queue),
        Check::Cohort(|cohort, cluster, report| {
            let key = Key::new(Kind::Cohort, None, &cohort.metadata.name);
            let holder = Holder { key, groups: &cohort.resource_groups, is_edited: false, cluster };
            holder.check(|flavor| !cluster.serves_only_other_clusters(flavor), report);
        }),
    ],
};

fn check_queue(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let (spec, cluster) = (queue.spec, queue.cluster);
    if cluster.all_nodes().nodes.is_empty() && cluster.all_nodes().machines.pools.is_empty() {
        return;
    }
    // An admission check may send jobs to another cluster, or hold them until their nodes are provisioned.
    let has_no_check = |flavor: &Flavor| {
        spec.admission_checks.iter().all(|one| !one.on_flavors.is_empty() && !one.on_flavors.contains(flavor.name()))
    };
    let key = Key::new(Kind::ClusterQueue, None, &spec.metadata.name);
    let is_edited = cluster.queue(&key.name).is_none_or(|stored| stored.resource_groups != spec.resource_groups);
    Holder { key, groups: &spec.resource_groups, is_edited, cluster }.check(has_no_check, report);
}

/// A ClusterQueue or a Cohort.
struct Holder<'a> {
    key: Key,
    groups: &'a [ResourceGroup],
    /// Whether its quotas differ from those that are stored.
    is_edited: bool,
    cluster: &'a Snapshot,
}

/// One quota that is more than its machines have, alone or with other quota for the same machines.
struct Excess<'a> {
    placed: PlacedQuota<'a>,
    capacity: Capacity<'a>,
    /// The holder's other flavors that get their nodes from the same NodePools.
    siblings: Vec<&'a Name>,
    /// The quota of those flavors.
    of_siblings: Quantity,
    /// The quota that other queues and Cohorts have in the flavor.
    of_others: Quantity,
}

impl<'a> Holder<'a> {
    /// Reports each flavor that passes `is_judged` and has too much of any resource.
    fn check(&self, is_judged: impl Fn(&Flavor) -> bool, report: &mut Reporter<'_>) {
        let groups = &self.groups[..self.groups.len().min(MAX_GROUPS)];
        // Kueue admits to a topology flavor only what its Nodes have room for.
        let judged = |name: &Name| self.cluster.flavor(name).filter(|one| !one.has_topology() && is_judged(one));
        let quotas: Vec<_> = queue::quotas(groups).filter(|placed| placed.quota.is_real_amount()).collect();
        let mut reported = BTreeSet::new();
        for of_flavor in quotas.chunk_by(|a, b| a.flavor == b.flavor) {
            let Some(flavor) = judged(of_flavor[0].flavor).filter(|flavor| !reported.contains(flavor.name())) else {
                continue;
            };
            let excess = |placed: &PlacedQuota<'a>| self.excess(*placed, flavor, &judged);
            let excesses: Vec<Excess<'_>> = of_flavor.iter().filter_map(excess).collect();
            reported.extend(excesses.iter().flat_map(|excess| excess.siblings.iter().copied()));
            describe(&excesses, report);
        }
    }

    fn excess(
        &self,
        placed: PlacedQuota<'a>,
        flavor: &'a Flavor,
        judged: &impl Fn(&Name) -> Option<&'a Flavor>,
    ) -> Option<Excess<'a>> {
        let (resource, own) = (&placed.quota.name, placed.quota.nominal_quota);
        let capacity = Capacity::of(flavor, resource, self.cluster)?;
        // An amount that is out of all proportion is a placeholder too.
        if capacity.amount.is_positive() && own >= capacity.amount * 1000 {
            return None;
        }
        let mut excess =
            Excess { placed, capacity, siblings: Vec::new(), of_siblings: Quantity::ZERO, of_others: Quantity::ZERO };
        let is_alone_too_much = excess.capacity.is_exceeded_by(own);

        let group =
            self.groups.iter().find(|group| group.covers(resource)).filter(|_| !excess.capacity.pools.is_empty());
        for other in group.iter().flat_map(|group| &group.flavors).take(MAX_FLAVORS) {
            let shares_pools = judged(&other.name).is_some_and(|other| excess.capacity.includes(other));
            if let Some(quota) = other.quota(resource).filter(|quota| quota.is_real_amount())
                && other.name != *placed.flavor
                && shares_pools
            {
                excess.siblings.push(&other.name);
                excess.of_siblings = excess.of_siblings + quota.nominal_quota;
            }
        }
        let stored = self.cluster.get(&self.key).map(|stored| stored.local_quota(flavor.name(), resource));
        excess.of_others = self.cluster.total_quota(flavor.name(), resource) - stored.unwrap_or_default();

        let is_reported = is_alone_too_much
            || excess.capacity.is_exceeded_by(own + excess.of_siblings)
            || (excess.capacity.is_exceeded_by(excess.total()) && self.answers_for_total(flavor, resource));
        is_reported.then_some(excess)
    }

    /// Whether this is the holder to tell that several have too much quota together. The one that is being edited is,
    /// and among stored ones only the first, so that the fault is reported once.
    fn answers_for_total(&self, flavor: &Flavor, resource: &str) -> bool {
        self.is_edited || self.cluster.first_holder(flavor.name(), resource) == Some(&self.key)
    }
}

impl Excess<'_> {
    fn resource(&self) -> &Name {
        &self.placed.quota.name
    }

    fn total(&self) -> Quantity {
        self.placed.quota.nominal_quota + self.of_siblings + self.of_others
    }
}

/// Reports the excesses of one flavor as one finding.
fn describe(excesses: &[Excess<'_>], report: &mut Reporter<'_>) {
    let Some(first) = excesses.first() else { return };
    let name = first.placed.flavor;
    let amounts = |amount: fn(&Excess<'_>) -> Quantity| {
        listed(excesses.iter().map(|excess| format!("{} {}", amount(excess), excess.resource())), "and")
    };
    let (totals, capacities) = (amounts(|excess| excess.total()), amounts(|excess| excess.capacity.rounded()));
    let siblings: BTreeSet<&Name> = excesses.iter().flat_map(|excess| excess.siblings.iter().copied()).collect();
    let has_others = excesses.iter().any(|excess| excess.of_others.is_positive());

    let flavors = listed([name].into_iter().chain(siblings.iter().copied()), "and");
    let subject = if siblings.is_empty() { format!("flavor {flavors} has") } else { format!("flavors {flavors} have") };
    let scope = if has_others { " over all queues and Cohorts" } else { "" };
    let message = format!(
        "{subject} quota for {totals}{scope}, and {} {capacities}. Kueue admits jobs up to the quota, and the pods that find no room stay Pending while they hold it",
        first.capacity.source(),
    );
    let lower = match has_others || !siblings.is_empty() {
        true => format!("lower these quotas until they add up to {capacities}"),
        false => format!("lower the quota to {capacities}"),
    };
    let grow = match &first.capacity.pools[..] {
        [] => format!("add Nodes. If an autoscaler adds them, put `{}: REASON` in the flavor's {IGNORE}", RULE.id),
        [pool] if first.capacity.other_nodes == 0 => format!("raise spec.limits of NodePool {pool} to {totals}"),
        _ => "raise the NodePools' spec.limits".to_owned(),
    };
    let finding = report.at(first.placed.path("nominalQuota"), message, format!("{lower}, or {grow}"));
    finding.involving([name].into_iter().chain(siblings).cloned());
    if first.capacity.other_nodes > 0 {
        finding.warn_only();
    }
}
