//! An object that the cluster refuses for a field outside its resource groups, or that cannot be decoded at all.

use std::collections::HashSet;

use crate::finding::Severity;
use crate::k8s::{FieldPath, ParseError, Taint, Toleration, is_label_key, is_label_value};
use crate::kueue::{MAX_FLAVOR_ITEMS, NEWEST_RELEASE};
use crate::rules::engine::queue::QueueContext;
use crate::rules::engine::report::FindingBuilder;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Flavor, Snapshot};
use crate::text::{closest, shortened};

pub const RULE: Rule = Rule {
    id: "invalid-object",
    family: RuleFamily::Any,
    severity: Severity::Deny,
    fixed: true,
    summary: "A field has a type or a value that the cluster refuses",
    docs: include_str!("invalid_object.md"),
    checks: &[Check::Flavor(check_flavor), Check::Queue(check_queue)],
};

/// Other rules look at no more of a flavor's labels than Kueue allows.
pub const MAX_ITEMS: usize = MAX_FLAVOR_ITEMS;

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const LABEL_HELP: &str = "use at most 63 letters, digits, -, _ and ., starting and ending with a letter or digit";
const NO_BREAK_SPACE_HELP: &str = "this text has a no-break space (U+00A0), which looks like a space and which YAML does not take for one. Replace it with an ordinary space, or remove it";

/// Words the reason why an object could not be decoded.
pub fn problem_and_help(error: &ParseError) -> (String, &str) {
    match error.message.split_once(" is not a quantity: ") {
        Some((amount, advice)) => (format!("{amount} is not a quantity"), advice),
        None if error.message.ends_with("flavorguard's limit") => {
            (error.message.clone(), "split it into smaller objects")
        }
        None if error.message.ends_with("expected a string") => (error.message.clone(), "put the value in quotes"),
        None => (error.message.clone(), "give the field a value of the type that the message expects"),
    }
}

pub fn refuse<'r>(report: &'r mut Reporter<'_>, field: FieldPath, problem: &str, help: &str) -> &'r mut FindingBuilder {
    // The problem quotes the faulty text, either as it is or with serde's escapes.
    let has_no_break_space = problem.contains('\u{a0}') || problem.contains(r"\u{a0}");
    let help = if has_no_break_space { NO_BREAK_SPACE_HELP } else { help };
    let message = format!("{problem}, so the cluster refuses this object and no job can use it");
    report.at(field, message, help).about(problem)
}

/// Reports what Kueue refuses today by its own choice, such as a size, and another release may accept. In a cluster this
/// only warns, and that cluster's Kueue has the last word. `check` makes it a denial for an object in a file.
pub fn refuse_in_this_release<'r>(
    report: &'r mut Reporter<'_>,
    field: FieldPath,
    problem: &str,
    help: &str,
) -> &'r mut FindingBuilder {
    let message = format!("{problem}, so Kueue {NEWEST_RELEASE} refuses this object and no job can use it");
    report.at(field, message, help).about(problem).warn_only()
}

fn check_flavor(flavor: &Flavor, _: &Snapshot, report: &mut Reporter<'_>) {
    let (spec, field) = (&flavor.resource.spec, |key| FieldPath::new("spec").key(key));
    let counts = [
        ("nodeLabels", spec.node_labels.len()),
        ("nodeTaints", spec.node_taints.len()),
        ("tolerations", spec.tolerations.len()),
    ];
    for (key, count) in counts.into_iter().filter(|(_, count)| *count > MAX_FLAVOR_ITEMS) {
        let problem = format!("there are {count} {key}, and the limit is {MAX_FLAVOR_ITEMS}");
        refuse_in_this_release(
            report,
            field(key),
            &problem,
            "keep only those that distinguish this flavor's nodes from others",
        );
    }
    for (key, value) in spec.node_labels.iter().filter(|(key, value)| !is_label_key(key) || !is_label_value(value)) {
        let problem = format!("`{}: {}` cannot be a label", shortened(key, 100), shortened(value, 80));
        let help = if value.contains(',') { "a label has one value: make a flavor for each" } else { LABEL_HELP };
        refuse(report, field("nodeLabels").key(key), &problem, help);
    }
    let mut seen = HashSet::new();
    for (index, taint) in spec.node_taints.iter().enumerate() {
        let path = || field("nodeTaints").index(index);
        check_taint(taint, &path, report);
        if !seen.insert((&taint.key, &taint.effect)) {
            let (key, effect) = (shortened(&taint.key, 100), shortened(&taint.effect, 40));
            let problem = format!("the taint {key} is listed twice with the effect {effect}");
            refuse(report, path(), &problem, "keep one of them: a node has one value for each key and effect");
        }
    }
    for (index, toleration) in spec.tolerations.iter().enumerate() {
        check_toleration(toleration, &|| field("tolerations").index(index), report);
    }
    if spec.topology_name.is_some() && spec.node_labels.is_empty() {
        let help = "add a label that the nodes of this topology carry";
        refuse_in_this_release(report, field("nodeLabels"), "a flavor with a topology has no nodeLabels", help);
    }
}

fn check_taint(taint: &Taint, path: &dyn Fn() -> FieldPath, report: &mut Reporter<'_>) {
    check_taint_key(&taint.key, path, report);
    if !is_label_value(&taint.value) {
        let problem = format!("`{}` cannot be the value of a taint", shortened(&taint.value, 80));
        refuse(report, path().key("value"), &problem, LABEL_HELP);
    }
    check_effect(&taint.effect, path, report);
}

fn check_taint_key(key: &str, path: &dyn Fn() -> FieldPath, report: &mut Reporter<'_>) {
    if !is_label_key(key) {
        // `kubectl taint` takes all three parts in one word.
        let help = if key.contains(['=', ':']) {
            "write the key, the value and the effect in separate fields"
        } else {
            LABEL_HELP
        };
        refuse(report, path().key("key"), &format!("`{}` cannot be the key of a taint", shortened(key, 100)), help);
    }
}

fn check_effect(effect: &str, path: &dyn Fn() -> FieldPath, report: &mut Reporter<'_>) {
    if !EFFECTS.contains(&effect) {
        let problem = match effect {
            "" => "a taint has no `effect` field".to_owned(),
            _ => format!("`{}` is not the effect of a taint", shortened(effect, 40)),
        };
        refuse(report, path().key("effect"), &problem, "write NoSchedule, PreferNoSchedule or NoExecute");
    }
}

fn check_toleration(toleration: &Toleration, path: &dyn Fn() -> FieldPath, report: &mut Reporter<'_>) {
    if !toleration.key.is_empty() {
        check_taint_key(&toleration.key, path, report);
    }
    if !toleration.effect.is_empty() {
        check_effect(&toleration.effect, path, report);
    }
    if toleration.seconds.is_some() && toleration.effect != "NoExecute" {
        let problem = "a toleration has a time limit while its effect is not NoExecute";
        refuse(report, path().key("tolerationSeconds"), problem, "remove tolerationSeconds, or set effect: NoExecute");
    }
    match toleration.operator.as_str() {
        "Exists" if !toleration.value.is_empty() => {
            refuse(report, path(), "a toleration with Exists has a value", "remove the value, or use Equal");
        }
        "" | "Equal" if toleration.key.is_empty() => {
            refuse(report, path(), "a toleration has no key", "name the taint's key, or use Exists for every taint");
        }
        "" | "Equal" | "Exists" => {}
        other => {
            let problem = format!("`{}` is not an operator that a flavor's toleration may have", shortened(other, 40));
            let field = path().key("operator");
            // Pods have more operators, such as Gt, which Kueue may come to allow.
            match closest(other, ["Equal", "Exists"]) {
                Some(meant) => refuse(report, field, &problem, &format!("write {meant}")),
                None => refuse_in_this_release(report, field, &problem, "write Equal, or Exists with no value"),
            };
        }
    }
}

fn check_queue(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let fungibility = &queue.spec.fungibility;
    if fungibility.preference.is_some()
        && !(fungibility.tries_next_before_borrowing() && fungibility.tries_next_before_preempting())
    {
        let problem = "a preference is set, but whenCanBorrow and whenCanPreempt are not both TryNextFlavor";
        let help = "set both to TryNextFlavor, or remove the preference";
        refuse_in_this_release(report, FieldPath::new("spec.flavorFungibility.preference"), problem, help);
    }
}
