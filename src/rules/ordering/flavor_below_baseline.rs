//! A queue with a baseline lists a flavor that cannot meet it.

use crate::catalog::{BaselineMatch, Catalog, Cloud, Family, GpuVendor, Machines};
use crate::finding::Severity;
use crate::rules::engine::queue::{QueueContext, ResolvedFlavor};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::EffectiveBaseline;
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "flavor-below-baseline",
    family: RuleFamily::Ordering,
    severity: Severity::Deny,
    fixed: false,
    summary: "A queue lists a flavor whose machines fail its CPU baseline, or whose GPUs fail its GPU baseline",
    docs: include_str!("flavor_below_baseline.md"),
    checks: &[Check::Queue(check), Check::Queue(check_gpus)],
};

const SO_FAR: &str = ", judging by the nodes that it has now";

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let Some(filter) = &queue.baseline.filter else { return };
    let flavors = queue.covering_cpu().flat_map(|group| &group.flavors);
    for flavor in flavors.filter(|flavor| flavor.usable && !flavor.accelerated) {
        // If the flavor could have faster machines than those that it is known to have, the finding is only a warning.
        let certain = flavor.machines.certainly_below(filter);
        let machines = if certain { &flavor.machines.upper_bound } else { &flavor.machines.known };
        if let Some(machines) = machines
            && filter.baseline_match(machines) == BaselineMatch::Below
            && flavor.machines.newer_cpus.accepted_by(filter).next().is_none()
        {
            describe(queue, flavor, machines, certain, report);
        }
    }
}

fn check_gpus(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let baseline = queue.cluster.queue_gpu_baseline(queue.spec);
    let Some(filter) = baseline.filter else { return };
    let offers_whole_gpus = |flavor: &&ResolvedFlavor<'_>| {
        let mut quotas = GpuVendor::ALL.iter().filter_map(|vendor| flavor.quotas.quota(vendor.resource()));
        flavor.accelerated && quotas.any(|quota| quota.is_obtainable(queue.spec.cohort.is_some()))
    };
    for flavor in queue.groups.iter().flat_map(|group| &group.flavors).filter(offers_whole_gpus) {
        // `impossible-flavor` reports GPU quota on machines that have no GPU.
        let gpus = &flavor.machines.gpus;
        let Some(known) = gpus.known.filter(|known| !known.is_empty() && known.is_subset(filter.below)) else {
            continue;
        };
        let (name, certain) = (flavor.name(), gpus.certainly_below(filter));
        let message = format!(
            "flavor {name} is below {}{}: {}. Jobs that request GPUs must skip it, so its GPU quota sits idle while they wait",
            baseline.describe(),
            if certain { "" } else { SO_FAR },
            baseline.shortfall(known),
        );
        let help = format!("move {name} to a queue of its own, or lower the GPU baseline");
        let finding = report.at(flavor.path(), message, help).involving([name.clone()]).about("gpus");
        if !certain {
            finding.warn_only();
        }
    }
}

fn describe(
    queue: &QueueContext<'_>,
    flavor: &ResolvedFlavor<'_>,
    machines: &Machines,
    certain: bool,
    report: &mut Reporter<'_>,
) {
    let (name, catalog) = (flavor.name(), queue.cluster.catalog());
    let why = queue.baseline.shortfall(machines, catalog).unwrap_or_default();
    let so_far = if certain { "" } else { SO_FAR };
    let message = format!(
        "flavor {name} is below {}{so_far}: {why}. Jobs must skip it, so its quota sits idle while they wait",
        queue.baseline.describe()
    );
    let replacements = match machines.families(catalog).next() {
        Some(family) => nearest(family, &queue.baseline, catalog),
        None => Vec::new(),
    };
    let families = listed(replacements.iter().map(|family| &family.name), "or");
    // Kueue refuses a resource group that has no flavor.
    let is_alone =
        queue.spec.resource_groups.iter().any(|group| matches!(&group.flavors[..], [only] if only.name == *name));
    let help = match (replacements.is_empty(), is_alone) {
        (true, true) => format!("replace {name} with a faster flavor, or lower the baseline"),
        (true, false) => format!("remove {name} from this queue, or lower the baseline"),
        (false, true) => format!("replace {name} with a flavor on {families}, or lower the baseline"),
        (false, false) => {
            format!("replace {name} with a flavor on {families}, remove it from this queue, or lower the baseline")
        }
    };
    let finding = report.at(flavor.path(), message, help).involving([name.clone()]);
    if !certain {
        finding.warn_only();
    }
}

/// Returns up to three families of the same cloud that meet the baseline and could replace `slow`.
///
/// In order of weight, it prefers the same category, a general-purpose category, a short name (and so no special
/// variant), the same CPU vendor, and a score close to the baseline's.
fn nearest<'a>(slow: &Family, baseline: &EffectiveBaseline, catalog: &'a Catalog) -> Vec<&'a Family> {
    let terms = baseline.sources.iter().flat_map(|sourced| &sourced.baseline.any_of);
    let aim = terms.map(|term| term.score).reduce(f64::max).or(slow.score).unwrap_or_default();
    let acceptable =
        |family: &&Family| baseline.filter.as_ref().is_some_and(|filter| filter.accepts.has_family(family));
    let mut families: Vec<_> =
        catalog.families().iter().filter(|family| family.cloud == slow.cloud).filter(acceptable).collect();
    families.sort_by_cached_key(|family| {
        let category = family.category();
        let general = matches!((family.cloud, category), (Cloud::Aws, "m") | (_, "c" | "n" | "D"));
        let distance = (family.score.unwrap_or_default() - aim).abs() as u32;
        (category != slow.category(), !general, family.name.len(), family.vendor != slow.vendor, distance)
    });
    families.truncate(3);
    families
}
