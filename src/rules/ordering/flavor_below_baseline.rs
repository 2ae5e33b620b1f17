//! A queue with a baseline lists a flavor that cannot meet it.

use crate::catalog::{Catalog, Cloud, Family, Machines, Standing};
use crate::finding::Severity;
use crate::rules::engine::queue::{Listed, Queue};
use crate::rules::{Check, Group, Report, Rule};
use crate::snapshot::Floor;
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "flavor-below-baseline",
    group: Group::Ordering,
    severity: Severity::Deny,
    fixed: false,
    summary: "A queue lists a flavor, other than for accelerators, whose machines fail its CPU baseline",
    docs: include_str!("flavor_below_baseline.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &Queue<'_>, report: &mut Report<'_>) {
    let Some(bar) = &queue.floor.bar else { return };
    let flavors = queue.covering_cpu().flat_map(|lineup| &lineup.flavors);
    for flavor in flavors.filter(|flavor| flavor.usable && !flavor.accelerated) {
        let behind = flavor.behind;
        let certain = behind.certainly_below(bar);
        let machines = if certain { &behind.bound } else { &behind.machines };
        if let Some(machines) = machines.as_ref().filter(|machines| bar.standing(machines) == Standing::Below) {
            describe(queue, flavor, machines, certain, report);
        }
    }
}

fn describe(queue: &Queue<'_>, flavor: &Listed<'_>, machines: &Machines, certain: bool, report: &mut Report<'_>) {
    let (name, catalog) = (flavor.name(), queue.cluster.catalog());
    let why = queue.floor.shortfall(machines, catalog).unwrap_or_default();
    let so_far = if certain { "" } else { ", going by the nodes that it has now" };
    let message = format!(
        "flavor {name} is below {}{so_far}: {why}. Jobs must skip it, so its quota sits idle while they wait",
        queue.floor.describe()
    );
    let help = match machines.families(catalog).next().map(|family| nearest(family, &queue.floor, catalog)).as_deref() {
        None | Some([]) => format!("remove {name} from this queue, or lower the baseline"),
        Some(families) => format!(
            "replace {name} with a flavor on {}, remove it from this queue, or lower the baseline",
            listed(families.iter().map(|family| &family.name), "or")
        ),
    };
    let draft = report.at(flavor.path(), message, help).involving([name.clone()]);
    if !certain {
        draft.warn_only();
    }
}

/// The acceptable families most like `slow`: of its cloud, and then of its category or a general one, plain, by its
/// maker, and nearest to the baseline.
fn nearest<'a>(slow: &Family, floor: &Floor, catalog: &'a Catalog) -> Vec<&'a Family> {
    let references = floor.demands.iter().flat_map(|demand| &demand.baseline.any_of);
    let aim = references.map(|reference| reference.score).fold(0.0, f64::max);
    let acceptable = |family: &&Family| floor.bar.as_ref().is_some_and(|bar| bar.accepts.has_family(family));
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
