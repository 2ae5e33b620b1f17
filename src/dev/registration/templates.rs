//! The pod templates of a workload as one CEL value, so that each test of them is written once for many kinds.
//!
//! The API server compiles the match conditions when they are registered, and again during the first request that
//! their webhook covers. Both requests wait for it, so the conditions are kept short.

use super::cel::{DIFFER, DIFFER_AS_SETS, NEW_AND_OLD, compare, each, field, text};
use crate::workload::{Pods, Slot, WorkloadKind};

/// The variable that [`bind`] defines. It holds two lists, for the object and for the old object. Each item of those
/// is a pair of a pod set's name and its template.
pub const TEMPLATES: &str = "templates";

/// Whether `kind` is the Pod itself, which is read directly and not as a template.
pub fn is_pod(kind: &WorkloadKind) -> bool {
    kind.name == "Pod"
}

/// Returns the places where `kind` keeps pod templates. A Pod has none.
pub fn slots(kind: &WorkloadKind) -> &'static [Slot] {
    match kind.pods {
        Pods::Templates(slots) if !is_pod(kind) => slots,
        _ => &[],
    }
}

/// Whether `kind` keeps templates in a map, whose entries CEL walks in no fixed order.
pub fn are_unordered(kind: &WorkloadKind) -> bool {
    slots(kind).iter().any(|slot| slot.each.ends_with('*'))
}

/// Builds `test` with [`TEMPLATES`] defined. `list` is an expression for the templates of the object `o`.
pub fn bind(list: &str, test: &str) -> String {
    format!("[{NEW_AND_OLD}.map(o,\n  {list}\n)].exists({TEMPLATES}, {test})")
}

/// Builds the list of the templates in the object `o`, which is of one of `kinds`.
pub fn of(kinds: &[&WorkloadKind]) -> String {
    let list = |kind| Vec::from_iter(slots(kind).iter().map(in_slot)).join(" +\n    ");
    let (last, others) = kinds.split_last().expect("a condition covers at least one kind");
    let choices = others.iter().map(|kind| format!("request.kind.kind == '{}' ?\n    {} :\n  ", kind.name, list(kind)));
    choices.chain([list(last)]).collect()
}

/// Builds a list of the one template at `path` in the object `o`.
pub fn single(name: &str, path: &str) -> String {
    format!("[{}]", pair(&format!("'{name}'"), "o", path))
}

fn in_slot(slot: &Slot) -> String {
    if let Some(holders) = slot.each.strip_suffix("[]") {
        each(&field("o", holders), "list", &pair(&text(&field("e", slot.name)), "e", slot.template))
    } else if let Some(holders) = slot.each.strip_suffix('*') {
        each(&field("o", holders), "map", &pair("e", "c[e]", slot.template))
    } else {
        single(slot.name, &format!("{}.{}", slot.each, slot.template))
    }
}

fn pair(name: &str, root: &str, template: &str) -> String {
    format!("[dyn({name}), dyn({}.orValue({{}}))]", field(root, template))
}

/// Builds a test of whether `test` holds for any template before or after the request. It calls the template `p[1]`.
pub fn any(test: &str) -> String {
    format!("{TEMPLATES}.exists(t, t.exists(p, {test}))")
}

/// Builds a test of whether an update adds or removes a template of `kind`, or changes one of its `views`. They call
/// the template `p[1]`.
pub fn change(kind: &WorkloadKind, views: &[String]) -> String {
    let (name, differ) = if are_unordered(kind) { ("p[0], ", DIFFER_AS_SETS) } else { ("", DIFFER) };
    let views = Vec::from_iter(views.iter().map(|view| format!("dyn({view})"))).join(", ");
    compare(TEMPLATES, "t", &format!("t.map(p, [{name}{views}])"), differ)
}
