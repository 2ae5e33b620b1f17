//! An amount whose unit cannot be what was meant.

use crate::finding::Severity;
use crate::k8s::Quantity;
use crate::kueue::ResourceGroup;
use crate::rules::engine::queue::{self, PlacedQuota};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;

pub const RULE: Rule = Rule {
    id: "quota-unit",
    family: RuleFamily::Quota,
    severity: Severity::Deny,
    fixed: false,
    summary: "A quota is under 1 MiB of memory or storage, is cpu in a unit of bytes, or is a fraction of an accelerator",
    docs: include_str!("quota_unit.md"),
    checks: &[
        Check::Queue(|queue, report| check(&queue.spec.resource_groups, queue.cluster, report)),
        Check::Cohort(|cohort, cluster, report| check(&cohort.resource_groups, cluster, report)),
    ],
};

fn check(groups: &[ResourceGroup], cluster: &Snapshot, report: &mut Reporter<'_>) {
    for placed @ PlacedQuota { flavor, quota, .. } in queue::quotas(groups) {
        let resource = quota.name.as_str();
        for (field, amount) in quota.amounts().filter(|(_, amount)| amount.is_positive()) {
            let (problem, help) = if resource == "cpu" && amount.has_binary_suffix() {
                let harm = "in effect no limit, so Kueue admits more jobs than any cluster can run";
                (
                    format!("{amount}, which is {} cores and {harm}", amount.units()),
                    "write a number of cores, such as 32".to_owned(),
                )
            } else if is_in_bytes(resource) && amount < Quantity::from_mib(1) {
                let harm = if field == "nominalQuota" { "fits" } else { "fits within that limit" };
                (
                    format!("{}, so no job that requests {resource} {harm}", bytes(amount)),
                    format!("give the unit: {}", meant(amount)),
                )
            } else if resource.contains('/') && !amount.is_whole() && cluster.settings().is_accelerator(resource) {
                let whole = amount.units();
                let problem = format!(
                    "{amount}, but a device cannot be divided: Kueue rounds the quota up, and admits jobs that ask for {whole}"
                );
                (problem, format!("write {whole}, or another whole number"))
            } else {
                continue;
            };
            let message = format!("the {field} of {resource} in flavor {flavor} is {problem}");
            report
                .at(placed.path(field), message, help)
                .involving([flavor.clone()])
                .about(&format!("{resource} {field}"));
        }
    }
}

fn is_in_bytes(resource: &str) -> bool {
    matches!(resource, "memory" | "ephemeral-storage" | "storage") || resource.starts_with("hugepages-")
}

fn bytes(amount: Quantity) -> String {
    if !amount.is_whole() {
        return format!("{amount}, where m means thousandths of a byte");
    }
    match amount.units() {
        1 => "1 byte".to_owned(),
        bytes => format!("{bytes} bytes"),
    }
}

/// Guesses the amount of memory that was meant. The guess goes by the value and not by how it was written, because
/// Kueue has turned `64000m` into `64` before the webhook sees it.
fn meant(amount: Quantity) -> String {
    if !amount.is_whole() {
        return format!("{}Mi", amount.milli());
    }
    match amount.units() {
        units if amount.has_binary_suffix() && units % 1024 == 0 => format!("{0}Mi or {0}Gi", units / 1024),
        units @ ..=2048 => format!("{units}Gi"),
        units => format!("{units}Mi"),
    }
}
