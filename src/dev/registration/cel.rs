//! CEL for match conditions. A condition that fails to evaluate falls to the failure policy and would refuse good work.
//! So every field is read as optional, and every list or map has its type tested first: a schemaless object may hold
//! `null` anywhere.

use crate::k8s::annotation::PREFIX;

pub const IS_CREATE: &str = "request.operation == 'CREATE'";

/// Builds the optional selection of a field: `root.?a.?b` for the path `a.b`.
pub fn field(root: &str, path: &str) -> String {
    path.split('.').filter(|key| !key.is_empty()).fold(root.to_owned(), |selected, key| format!("{selected}.?{key}"))
}

/// A path, cut at its first `[]` (each element of a list) or `.*` (each value of a map).
enum Fork<'a> {
    None,
    List { head: &'a str, tail: &'a str },
    Map { head: &'a str, tail: &'a str },
}

impl<'a> Fork<'a> {
    fn of(path: &'a str) -> Self {
        match (path.split_once("[]"), path.split_once('*')) {
            (Some((head, tail)), _) if !head.contains('*') => Self::List { head, tail },
            (_, Some((head, tail))) => Self::Map { head, tail },
            _ => Self::None,
        }
    }
}

/// Builds a test of whether `test` holds for any value at `path`. `test` is given an expression for the optional value.
pub fn any(root: &str, path: &str, test: &dyn Fn(&str) -> String) -> String {
    match Fork::of(path) {
        Fork::None => test(&field(root, path)),
        Fork::List { head, tail } => {
            holds(&field(root, head), "l", &format!("type(l) == list && l.exists(e, {})", any("e", tail, test)))
        }
        Fork::Map { head, tail } => {
            holds(&field(root, head), "m", &format!("type(m) == map && m.exists(k, {})", any("m[k]", tail, test)))
        }
    }
}

/// Builds a test of whether `optional` has a value that passes `test`, in which the value is called `name`.
fn holds(optional: &str, name: &str, test: &str) -> String {
    format!("{optional}.optMap({name}, {test}).orValue(false)")
}

/// Builds a test of whether an optional map of annotations has a flavorguard annotation that also passes `test`. In
/// `test`, the map is called `a` and the key is called `key`.
fn ours_where(annotations: &str, test: &str) -> String {
    holds(annotations, "a", &format!("type(a) == map && a.exists(key, key.startsWith('{PREFIX}'){test})"))
}

/// Builds a test of whether an optional map of annotations has any flavorguard annotation.
pub fn has_ours(annotations: &str) -> String {
    ours_where(annotations, "")
}

/// Builds a test of whether a flavorguard annotation at `path` in `new` is missing or different in `old`, which may be
/// null.
pub fn ours_differ(new: &str, old: &str, path: &str) -> String {
    ours_where(&field(new, path), &format!(" && a[?key] != {}[?key]", field(old, path)))
}

/// Builds a test of whether an update changes `view` of any value at `path`, or adds or removes such a value.
pub fn changes(path: &str, view: &dyn Fn(&str) -> String) -> String {
    // A map's entries come in no fixed order.
    let differ = if path.contains('*') { "!sets.equivalent(v[0], v[1])" } else { "v[0] != v[1]" };
    format!("[[object, oldObject].map(o, {})].exists(v, {differ})", views("o", path, view))
}

/// Builds an expression for `view` of each value at `path`, in lists nested as the values are.
pub fn views(root: &str, path: &str, view: &dyn Fn(&str) -> String) -> String {
    let each = |head, kind, views: String| {
        format!("{}.optMap(c, type(c) == {kind} ? c.map(e, {views}) : []).orValue([])", field(root, head))
    };
    match Fork::of(path) {
        Fork::None => view(&field(root, path)),
        Fork::List { head, tail } => each(head, "list", views("e", tail, view)),
        Fork::Map { head, tail } => each(head, "map", format!("{{e: {}}}", views("c[e]", tail, view))),
    }
}

/// Joins alternatives with `||`, each on its own line, and puts the whole in brackets.
pub fn either(alternatives: impl IntoIterator<Item = String>) -> String {
    let alternatives: Vec<_> = alternatives.into_iter().map(|text| text.replace('\n', "\n  ")).collect();
    format!("(\n  {}\n)", alternatives.join(" ||\n  "))
}
