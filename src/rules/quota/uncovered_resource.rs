//! A resource that nearly every job requests is not covered, or is misspelled.

use crate::finding::Severity;
use crate::kueue::{Configuration, group_path};
use crate::rules::engine::queue::QueueContext;
use crate::rules::{Check, Reporter, Rule, RuleFamily};

pub const RULE: Rule = Rule {
    id: "uncovered-resource",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "A queue covers cpu without memory, or a resource's name looks misspelled",
    docs: include_str!("uncovered_resource.md"),
    checks: &[Check::Queue(check)],
};

/// Well-known resources, each with the names by which it is wrongly called.
const KNOWN: [(&str, &[&str]); 7] = [
    ("cpu", &["vcpu", "vcpus", "cores"]),
    ("memory", &["mem", "ram"]),
    ("pods", &[]),
    ("ephemeral-storage", &["storage", "disk"]),
    ("nvidia.com/gpu", &["gpu", "gpus", "nvidia/gpu"]),
    ("amd.com/gpu", &[]),
    ("google.com/tpu", &["tpu", "tpus", "cloud.google.com/tpu"]),
];

/// Returns the well-known resource that `name` looks like without being it.
fn meant(name: &str) -> Option<&'static str> {
    if KNOWN.iter().any(|(known, _)| *known == name) {
        return None;
    }
    let lower = name.to_ascii_lowercase();
    // The keys of a Kubernetes ResourceQuota have these prefixes, and people carry them over.
    let bare = lower.strip_prefix("requests.").or(lower.strip_prefix("limits.")).unwrap_or(&lower);
    // `nvidia.com/vgpu` and `nvidia.com/pgpu` are resources in their own right, and so is `npu`.
    let is_sibling =
        |known: &str| bare.ends_with("pu") && !bare.ends_with(known.rfind('/').map_or(known, |at| &known[at..]));
    let near = |known: &str| known.len().abs_diff(bare.len()) <= 1 && strsim::osa_distance(bare, known) <= 1;
    let by_alias = KNOWN.iter().find(|(_, aliases)| aliases.contains(&bare));
    by_alias.or_else(|| KNOWN.iter().find(|(known, _)| near(known) && !is_sibling(known))).map(|(known, _)| *known)
}

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let groups = &queue.spec.resource_groups;
    let group_covering = |resource: &str| groups.iter().position(|group| group.covers(resource));
    let configuration = queue.cluster.kueue_configuration();
    let is_needed =
        |resource: &str| group_covering(resource).is_none() && configuration.is_none_or(|known| known.counts(resource));
    let is_ignored = configuration.is_some_and(Configuration::ignores_uncovered_resources);
    let harm = match configuration {
        Some(_) if is_ignored => "can use any amount of it",
        Some(_) => "is never admitted",
        None => "is likely never to be admitted",
    };
    let mut misspelled = Vec::new();
    for group in &queue.groups {
        for (position, name) in group.resource_group.covered_resources.iter().enumerate() {
            let Some(meant) = meant(name).filter(|meant| is_needed(meant)) else { continue };
            let message = format!("{name} is covered and {meant} is not, so a job that requests {meant} {harm}");
            let field = group_path(group.index).key("coveredResources").index(position);
            report.at(field, message, format!("write {meant}, here and in each flavor's resources")).about(meant);
            misspelled.push(meant);
        }
    }
    for (has, lacks) in [("cpu", "memory"), ("memory", "cpu")] {
        let Some(index) = group_covering(has) else { continue };
        if is_needed(lacks) && !is_ignored && !misspelled.contains(&lacks) {
            let message = format!("{has} is covered and {lacks} is not, so a job that requests {lacks} {harm}");
            let condition = if configuration.is_some() {
                "or have Kueue's Configuration leave"
            } else {
                "unless Kueue's Configuration leaves"
            };
            let help = format!(
                "add {lacks} here with a quota in each flavor, {condition} it out (resources.excludeResourcePrefixes)"
            );
            report.at(group_path(index).key("coveredResources"), message, help).about(lacks);
        }
    }
}
