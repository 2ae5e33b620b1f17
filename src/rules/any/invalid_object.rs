//! An object that the cluster refuses for a field outside its resource groups, or that cannot be decoded at all.

use crate::finding::Severity;
use crate::k8s::{FieldPath, ParseError, is_label_key, is_label_value};
use crate::rules::engine::queue::QueueContext;
use crate::rules::engine::report::FindingBuilder;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Flavor, Snapshot};
use crate::text::shortened;

pub const RULE: Rule = Rule {
    id: "invalid-object",
    family: RuleFamily::Any,
    severity: Severity::Deny,
    fixed: true,
    summary: "A field has a type or a value that the cluster refuses",
    docs: include_str!("invalid_object.md"),
    checks: &[Check::Flavor(check_flavor), Check::Queue(check_queue)],
};

/// Kueue allows a flavor this many labels, and as many taints and tolerations.
pub const MAX_ITEMS: usize = 8;

/// Reports the reason why an object could not be decoded.
pub fn report<'r>(error: &ParseError, report: &'r mut Reporter<'_>) -> &'r mut FindingBuilder {
    let (problem, help) = match error.message.split_once(" is not a quantity: ") {
        Some((amount, advice)) => (format!("{amount} is not a quantity"), advice),
        None if error.message.ends_with("flavorguard's limit") => {
            (error.message.clone(), "split it into smaller objects")
        }
        None if error.message.ends_with("expected a string") => (error.message.clone(), "put the value in quotes"),
        None => (error.message.clone(), "give the field a value of the kind that is expected"),
    };
    refuse(report, error.field.clone(), &problem, help)
}

fn refuse<'r>(report: &'r mut Reporter<'_>, field: FieldPath, problem: &str, help: &str) -> &'r mut FindingBuilder {
    let message = format!("{problem}, so the cluster refuses this object and no job can use it");
    report.at(field, message, help).about(problem)
}

fn check_flavor(flavor: &Flavor, _: &Snapshot, report: &mut Reporter<'_>) {
    let (spec, field) = (&flavor.resource.spec, |key| FieldPath::new("spec").key(key));
    let counts = [
        ("nodeLabels", spec.node_labels.len()),
        ("nodeTaints", spec.node_taints.len()),
        ("tolerations", spec.tolerations.len()),
    ];
    for (key, count) in counts.into_iter().filter(|(_, count)| *count > MAX_ITEMS) {
        let problem = format!("there are {count} {key}, and the limit is {MAX_ITEMS}");
        refuse(report, field(key), &problem, "keep those that tell this flavor's nodes from others");
    }
    for (key, value) in spec.node_labels.iter().filter(|(key, value)| !is_label_key(key) || !is_label_value(value)) {
        let problem = format!("`{}: {}` cannot be a label", shortened(key, 100), shortened(value, 80));
        let help = if value.contains(',') {
            "a label has one value: make a flavor for each"
        } else {
            "use at most 63 letters, digits, -, _ and ., starting and ending with a letter or digit"
        };
        refuse(report, field("nodeLabels").key(key), &problem, help);
    }
    const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
    let taints = spec.node_taints.iter().enumerate().map(|(index, taint)| ("nodeTaints", index, &taint.effect));
    let tolerations =
        spec.tolerations.iter().enumerate().map(|(index, toleration)| ("tolerations", index, &toleration.effect));
    for (key, index, effect) in taints.chain(tolerations.filter(|(.., effect)| !effect.is_empty())) {
        if !EFFECTS.contains(&effect.as_str()) {
            let problem = format!("`{}` is not the effect of a taint", shortened(effect, 40));
            refuse(
                report,
                field(key).index(index).key("effect"),
                &problem,
                "write NoSchedule, PreferNoSchedule or NoExecute",
            );
        }
    }
    for (index, toleration) in spec.tolerations.iter().enumerate() {
        let (problem, help) = match toleration.operator.as_str() {
            "Exists" if !toleration.value.is_empty() => {
                ("a toleration with Exists has a value", "remove the value, or use Equal")
            }
            "" | "Equal" if toleration.key.is_empty() => {
                ("a toleration has no key", "name the taint's key, or use Exists for every taint")
            }
            "" | "Equal" | "Exists" | "Gt" | "Lt" => continue,
            _ => ("a toleration has an unknown operator", "write Equal or Exists"),
        };
        refuse(report, field("tolerations").index(index), problem, help);
    }
    if spec.topology_name.is_some() && spec.node_labels.is_empty() {
        let help = "add a label that the nodes of this topology carry";
        refuse(report, field("nodeLabels"), "a flavor with a topology has no nodeLabels", help);
    }
}

fn check_queue(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let fungibility = &queue.spec.fungibility;
    if fungibility.preference.is_some()
        && !(fungibility.tries_next_before_borrowing() && fungibility.tries_next_before_preempting())
    {
        let problem = "a preference is set while whenCanBorrow or whenCanPreempt stops the search";
        let help = "set both to TryNextFlavor, or remove the preference";
        refuse(report, FieldPath::new("spec.flavorFungibility.preference"), problem, help);
    }
}
