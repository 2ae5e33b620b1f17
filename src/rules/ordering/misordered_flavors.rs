//! A resource group breaks the order that its queue or a policy has chosen.
//!
//! "Within 5% is a tie" is not transitive, so comparing pairs could leave a group with no order that passes. Flavors
//! are put into tiers instead, and later orders apply within a tier: the order that a finding gives always passes.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::Capacity;
use crate::crd::FlavorOrder;
use crate::finding::Severity;
use crate::k8s::{FieldPath, Name, annotation, annotation_path};
use crate::rules::engine::queue::{QueueContext, ResolvedFlavor, ResolvedGroup};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "misordered-flavors",
    family: RuleFamily::Ordering,
    severity: Severity::Deny,
    fixed: false,
    summary: "A resource group breaks the order that its queue or a policy has chosen",
    docs: include_str!("misordered_flavors.md"),
    checks: &[Check::Queue(check)],
};

/// Two scores or prices whose ratio is at most this are a tie.
const TIE: f64 = 1.05;

/// The orders that a queue's annotation or a policy asks for.
struct ChosenOrder<'a> {
    /// Each order breaks the ties that the one before it leaves.
    orders: Vec<FlavorOrder>,
    /// The policy that asks for them, or None for the queue's own annotation.
    policy: Option<&'a Name>,
}

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let mut choices = Vec::new();
    for policy in queue.cluster.policies_for(queue.spec) {
        if let Some(orders) = &policy.spec.flavor_order {
            choices.push(ChosenOrder { orders: orders.clone(), policy: Some(&policy.metadata.name) });
        }
    }
    if let Some(Ok(orders)) = queue.spec.metadata.annotation(annotation::FLAVOR_ORDER).map(FlavorOrder::parse) {
        choices.push(ChosenOrder { orders, policy: None });
    }
    choices.retain(|choice| !choice.orders.is_empty());
    if choices.is_empty() {
        return;
    }
    let Some(orders) = choices.iter().try_fold(Vec::new(), |all, next| combine(&all, &next.orders)) else {
        return conflict(&choices, report);
    };
    for group in &queue.groups {
        for flavors in group.with_and_without_ignored(&RULE) {
            // What the present Nodes suggest is worth a warning, but only when nothing is wrong for certain.
            let is_misordered = check_order(group, &flavors, &orders, &choices, true, report);
            if !is_misordered {
                check_order(group, &flavors, &orders, &choices, false, report);
            }
            if let Some(choice) = choices.iter().find(|choice| choice.orders.contains(&FlavorOrder::FastestFirst)) {
                super::gpu_order::check(group, &flavors, &orders, &chooser(choice.policy), report);
            }
        }
    }
}

/// Returns orders that satisfy both `a` and `b` for any flavors, or None if the two can conflict.
fn combine(a: &[FlavorOrder], b: &[FlavorOrder]) -> Option<Vec<FlavorOrder>> {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    if long.starts_with(short) {
        return Some(long.to_vec());
    }
    match (short, long) {
        // Prices are compared within a capacity type, so they leave the order of capacity types free.
        ([first], [FlavorOrder::CheapestFirst])
        | ([FlavorOrder::CheapestFirst], [first] | [first, FlavorOrder::CheapestFirst])
            if first.is_by_capacity() =>
        {
            Some(vec![*first, FlavorOrder::CheapestFirst])
        }
        _ => None,
    }
}

fn chooser(policy: Option<&Name>) -> String {
    policy.map_or("this queue's annotation".to_owned(), |name| format!("FlavorPolicy {name}"))
}

fn conflict(choices: &[ChosenOrder<'_>], report: &mut Reporter<'_>) {
    let asks = choices.iter().map(|ChosenOrder { orders, policy }| {
        format!("{} asks for {}", chooser(*policy), Vec::from_iter(orders.iter().map(|order| order.name())).join(","))
    });
    let own = choices.iter().any(|choice| choice.policy.is_none());
    let field = if own { annotation_path(annotation::FLAVOR_ORDER) } else { FieldPath::new("spec.resourceGroups") };
    let message = format!(
        "{}. These conflict, so none is enforced and Kueue tries the flavors in the order in which they are listed",
        listed(asks, "and")
    );
    report.at(field, message, "choose one order for this queue, and set it in one place").about("conflict").warn_only();
}

/// Reports the group if it is out of order, and returns whether it was. With `certain`, what is known only from the
/// present Nodes or from a NodePool's capacity type is left out.
fn check_order(
    group: &ResolvedGroup<'_>,
    flavors: &[ResolvedFlavor<'_>],
    orders: &[FlavorOrder],
    choices: &[ChosenOrder<'_>],
    certain: bool,
    report: &mut Reporter<'_>,
) -> bool {
    let listed: Vec<ResolvedFlavor<'_>> = flavors.iter().filter(|flavor| flavor.usable).copied().collect();
    let (sorter, mut sorted) = Sorter::sort(&listed, orders, certain);
    let Some(&(order, early, late)) = sorter.faults.first() else { return false };
    // The order to give is the one that all that is known calls for, provided that it would not be refused.
    let (_, best) = Sorter::sort(&listed, orders, false);
    if Sorter::sort(&best, orders, true).0.faults.is_empty() {
        sorted = best;
    } else if !certain {
        return false;
    }

    let mut right: Vec<&str> = group.resource_group.flavors.iter().map(|flavor| flavor.name.as_str()).collect();
    sorted.iter().for_each(|flavor| right[flavor.position] = flavor.name());
    let policy = choices.iter().find(|choice| choice.orders.contains(&order)).and_then(|choice| choice.policy);
    let so_far = match (certain, order.is_by_capacity()) {
        (true, _) => "",
        (false, true) => ", judging by their NodePools",
        (false, false) => ", judging by the nodes that they have now",
    };
    let message = format!(
        "flavor {} ({}) comes before {} ({}){so_far}, and {} asks for {}. Kueue takes the first flavor that fits, so jobs run on {0} while {2} is idle",
        early.name(),
        figure(order, early),
        late.name(),
        figure(order, late),
        chooser(policy),
        order.name(),
    );
    let finding = report.at(early.path(), message, format!("list the flavors in this order: {}", right.join(", ")));
    finding.involving(sorter.involved.into_iter().cloned());
    for order in BTreeSet::from_iter(sorter.faults.iter().map(|(order, ..)| *order)) {
        finding.about(order.name());
    }
    if !certain {
        finding.warn_only();
    }
    true
}

/// Describes what `order` compares about a flavor: its score, its price or its capacity type.
fn figure(order: FlavorOrder, flavor: &ResolvedFlavor<'_>) -> String {
    let profile = &flavor.machines.profile;
    match (order, &profile.slowest, profile.price) {
        (FlavorOrder::FastestFirst, Some((family, score)), _) => format!("{family} scores {score:.1}"),
        (FlavorOrder::CheapestFirst, _, Some(price)) => format!("${price:.4} a vCPU-hour at list price"),
        _ if likely_capacity(flavor) == Some(Capacity::Spot) => "spot".to_owned(),
        _ => "on-demand".to_owned(),
    }
}

/// The capacity type that the flavor's labels name or, failing that, the one that its NodePools keep to.
pub(super) fn likely_capacity(flavor: &ResolvedFlavor<'_>) -> Option<Capacity> {
    flavor.flavor.capacity.or(flavor.machines.pool_capacity)
}

struct Sorter<'f, 'a> {
    /// Whether to leave out the scores and prices that are known only from the present Nodes, and the capacity types
    /// that are known only from NodePools.
    certain: bool,
    /// Each order that is broken, with a flavor and a later one that should come before it.
    faults: Vec<(FlavorOrder, &'f ResolvedFlavor<'a>, &'f ResolvedFlavor<'a>)>,
    /// Every flavor on either side of a fault.
    involved: BTreeSet<&'a Name>,
}

impl<'f, 'a> Sorter<'f, 'a> {
    /// Returns the faults in the order of `listed`, and the flavors in the right order, each with its new position.
    fn sort(
        listed: &'f [ResolvedFlavor<'a>],
        orders: &[FlavorOrder],
        certain: bool,
    ) -> (Self, Vec<ResolvedFlavor<'a>>) {
        let mut sorter = Self { certain, faults: Vec::new(), involved: BTreeSet::new() };
        let mut sorted: Vec<_> = listed.iter().collect();
        sorter.arrange(&mut sorted, orders);
        let mut moved: Vec<_> = sorted.into_iter().copied().collect();
        moved.iter_mut().zip(listed).for_each(|(flavor, holder)| flavor.position = holder.position);
        (sorter, moved)
    }

    fn capacity(&self, flavor: &ResolvedFlavor<'_>) -> Option<Capacity> {
        if self.certain { flavor.flavor.capacity } else { likely_capacity(flavor) }
    }

    /// Returns the number by which `order` sorts a flavor, lowest first, or None if the flavor cannot be compared.
    fn cost(&self, order: FlavorOrder, flavor: &ResolvedFlavor<'_>) -> Option<f64> {
        let known = !self.certain || flavor.machines.upper_bound == flavor.machines.known;
        let profile = &flavor.machines.profile;
        match order {
            FlavorOrder::CheapestFirst | FlavorOrder::FastestFirst if !known => None,
            FlavorOrder::CheapestFirst => profile.price,
            // A CPU's score says nothing of the accelerator beside it.
            FlavorOrder::FastestFirst if flavor.accelerated => None,
            FlavorOrder::FastestFirst => profile.slowest.as_ref().map(|(_, score)| 1.0 / score),
            FlavorOrder::SpotFirst | FlavorOrder::OnDemandFirst => {
                let is_spot = match self.capacity(flavor)? {
                    // Reserved machines are paid for already, and may go anywhere.
                    Capacity::Reserved => return None,
                    capacity => capacity == Capacity::Spot,
                };
                let goes_first = is_spot == (order == FlavorOrder::SpotFirst);
                Some(if goes_first { 1.0 } else { 2.0 })
            }
        }
    }

    /// Sorts `flavors` by the first of `orders`, breaks ties by the rest, and notes what was out of order.
    ///
    /// Flavors that can be compared with each other make a lane. Each lane is sorted within the places that its flavors
    /// hold, so a flavor that can be compared with no other stays where it is.
    fn arrange(&mut self, flavors: &mut [&'f ResolvedFlavor<'a>], orders: &[FlavorOrder]) {
        let Some((&order, rest)) = orders.split_first() else { return };
        if flavors.len() < 2 {
            return;
        }
        let mut lanes: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (place, flavor) in flavors.iter().enumerate() {
            let known = self.cost(order, flavor).is_some();
            // Speed is compared across capacity types, and so is the capacity type itself. Prices are not.
            let spans_capacity_types = order == FlavorOrder::FastestFirst || (known && order.is_by_capacity());
            let capacity = if spans_capacity_types { None } else { self.capacity(flavor) };
            lanes.entry((flavor.accelerated, known, capacity)).or_default().push(place);
        }
        for places in lanes.into_values() {
            let lane = places.iter().map(|place| (self.cost(order, flavors[*place]).unwrap_or(1.0), flavors[*place]));
            let mut lane: Vec<_> = lane.collect();
            self.note_faults(order, &lane);
            lane.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut sorted: Vec<&ResolvedFlavor<'_>> = Vec::with_capacity(lane.len());
            // Each turn takes one tier: the best flavor that is left, and all that tie with it, in their listed order.
            while let Some((best, _)) = lane.get(sorted.len()) {
                let start = sorted.len();
                sorted.extend(
                    lane[start..].iter().take_while(|(cost, _)| *cost <= best * TIE).map(|(_, flavor)| *flavor),
                );
                sorted[start..].sort_by_key(|flavor| flavor.position);
                self.arrange(&mut sorted[start..], rest);
            }
            places.into_iter().zip(sorted).for_each(|(place, flavor)| flavors[place] = flavor);
        }
    }

    /// Notes each flavor of `lane` that comes after a clearly worse one, and each that comes before a clearly better
    /// one.
    fn note_faults(&mut self, order: FlavorOrder, lane: &[(f64, &'f ResolvedFlavor<'a>)]) {
        let mut worst: Option<(f64, &ResolvedFlavor<'_>)> = None;
        for &(cost, flavor) in lane {
            match worst {
                Some((most, early)) if most > cost * TIE => {
                    self.faults.push((order, early, flavor));
                    self.involved.insert(flavor.name());
                }
                Some((most, _)) if most >= cost => {}
                _ => worst = Some((cost, flavor)),
            }
        }
        let mut best_later = f64::INFINITY;
        for &(cost, flavor) in lane.iter().rev() {
            if cost > best_later * TIE {
                self.involved.insert(flavor.name());
            }
            best_later = best_later.min(cost);
        }
    }
}
