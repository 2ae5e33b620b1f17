//! The match conditions for every kind but workloads. They decide which requests reach the server, and a request that
//! does not match still succeeds while the server is down.

use super::cel;
use super::cel::{IS_CREATE, either, field};
use crate::k8s::annotation::APPLIED;
use crate::snapshot::BASELINE_REQUIREMENT;
use crate::workload::KINDS;

pub const ANNOTATIONS: &str = "metadata.annotations";

/// One entry of a webhook's `matchConditions`.
pub struct Condition {
    pub name: String,
    pub expression: String,
}

impl Condition {
    pub fn new(name: &str, expression: String) -> Self {
        Self { name: name.to_lowercase(), expression }
    }
}

/// Matches a queue, flavor, Cohort or flavorguard object that is new, or whose spec, labels or flavorguard annotations
/// change.
pub fn configuration() -> Vec<Condition> {
    let differs =
        |path| format!("{}.orValue({{}}) != {}.orValue({{}})", field("object", path), field("oldObject", path));
    let finalizers = |root| format!("size({root}.?metadata.?finalizers.orValue([]))");
    let changed = either([
        IS_CREATE.to_owned(),
        differs("spec"),
        differs("metadata.labels"),
        cel::ours_differ("object", "oldObject", ANNOTATIONS),
        cel::ours_differ("oldObject", "object", ANNOTATIONS),
    ]);
    // Kueue writes the whole object back when it removes its finalizer, and may respell quantities as it does.
    let released = format!(
        "object.?metadata.?deletionTimestamp.hasValue() && {} < {}",
        finalizers("object"),
        finalizers("oldObject")
    );
    vec![Condition::new("new-or-changed", changed), Condition::new("not-being-released", format!("!({released})"))]
}

/// Matches a Namespace on which a flavorguard annotation is added or changed.
pub fn namespace() -> Vec<Condition> {
    vec![Condition::new("annotated", cel::ours_differ("object", "oldObject", ANNOTATIONS))]
}

/// Matches a NodePool that has or had a baseline, when it is new or its requirements or `applied` annotation change.
pub fn node_pool() -> Vec<Condition> {
    let requirements = "spec.template.spec.requirements";
    let applied = format!("{}[?'{APPLIED}']", field("o", ANNOTATIONS));
    let is_baseline = |key: &str| format!("{key}.orValue('') == '{BASELINE_REQUIREMENT}'");
    let concerns =
        either([format!("{applied}.hasValue()"), cel::any("o", &format!("{requirements}[].key"), &is_baseline)]);
    let changes = either([
        IS_CREATE.to_owned(),
        cel::changes("", &|_| applied.clone()),
        cel::changes(requirements, &str::to_owned),
    ]);
    vec![
        Condition::new("has-a-baseline", format!("[object, oldObject].exists(o, {concerns})")),
        Condition::new("new-or-changed", changes),
    ]
}

/// Matches the requests that can only get a warning: a flavor's deletion, the creation of a Deployment or CronJob that
/// misplaces its queue's name, and that of a Workload whose owner is of an unknown kind. A Workload with an owner of a
/// known kind has nothing to add to its owner's review.
pub fn warning() -> Vec<Condition> {
    let known: Vec<_> = KINDS.iter().map(|kind| format!("'{}/{}'", kind.group, kind.name).replace("'/", "'")).collect();
    let expression = format!(
        "request.kind.kind != 'Workload' || object.?metadata.?ownerReferences.optMap(l, size(l) > 0 && !l.exists(r,
  r.?apiVersion.orValue('').find('^.*/') + r.?kind.orValue('') in [
    {}
  ]
)).orValue(false)",
        known.join(",\n    ")
    );
    let misplaced = KINDS.iter().filter_map(super::workloads::misplaced_queue_name);
    std::iter::once(Condition::new("unknown-owner", expression)).chain(misplaced).collect()
}
