//! A queue with a baseline lists a flavor that cannot meet it.

use crate::catalog::{BaselineMatch, Catalog, Cloud, Family, Machines};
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
    summary: "A queue lists a flavor, other than for accelerators, whose machines fail its CPU baseline",
    docs: include_str!("flavor_below_baseline.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let Some(filter) = &queue.baseline.filter else { return };
    let flavors = queue.covering_cpu().flat_map(|group| &group.flavors);
    for flavor in flavors.filter(|flavor| flavor.usable && !flavor.accelerated) {
        let flavor_machines = flavor.machines;
        let certain = flavor_machines.certainly_below(filter);
        let machines = if certain { &flavor_machines.upper_bound } else { &flavor_machines.known };
        if let Some(machines) =
            machines.as_ref().filter(|machines| filter.baseline_match(machines) == BaselineMatch::Below)
        {
            describe(queue, flavor, machines, certain, report);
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
    let so_far = if certain { "" } else { ", going by the nodes that it has now" };
    let message = format!(
        "flavor {name} is below {}{so_far}: {why}. Jobs must skip it, so its quota sits idle while they wait",
        queue.baseline.describe()
    );
    let help =
        match machines.families(catalog).next().map(|family| nearest(family, &queue.baseline, catalog)).as_deref() {
            None | Some([]) => format!("remove {name} from this queue, or lower the baseline"),
            Some(families) => format!(
                "replace {name} with a flavor on {}, remove it from this queue, or lower the baseline",
                listed(families.iter().map(|family| &family.name), "or")
            ),
        };
    let finding = report.at(flavor.path(), message, help).involving([name.clone()]);
    if !certain {
        finding.warn_only();
    }
}

/// The acceptable families most like `slow`: of its cloud, and then of its category or a general one, plain, by its
/// maker, and nearest to the baseline.
fn nearest<'a>(slow: &Family, baseline: &EffectiveBaseline, catalog: &'a Catalog) -> Vec<&'a Family> {
    let terms = baseline.sources.iter().flat_map(|sourced| &sourced.baseline.any_of);
    let aim = terms.map(|reference| reference.score).fold(0.0, f64::max);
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
