//! CEL for match conditions. A condition that fails to evaluate falls to the failure policy and would refuse good work.
//! So every field is read as optional, and every list or map has its type tested first: a schemaless object may hold
//! `null` anywhere.

use crate::k8s::annotation::PREFIX;

pub const IS_CREATE: &str = "request.operation == 'CREATE'";

/// The object after the request and before it. The second is null for a new object.
pub const NEW_AND_OLD: &str = "[object, oldObject]";
/// A test for [`compare`], which holds if the two views are not equal.
pub const DIFFER: &str = "v[0] != v[1]";
/// Like [`DIFFER`], for two lists whose order means nothing.
pub const DIFFER_AS_SETS: &str = "!sets.equivalent(v[0], v[1])";

/// Builds the optional selection of a field: `root.?a.?b` for the path `a.b`.
pub fn field(root: &str, path: &str) -> String {
    path.split('.').filter(|key| !key.is_empty()).fold(root.to_owned(), |selected, key| format!("{selected}.?{key}"))
}

/// Builds a test of whether `test` holds for any value at `path`, in which `[]` stands for each item of a list. `test`
/// is given an expression for the optional value.
pub fn any(root: &str, path: &str, test: &dyn Fn(&str) -> String) -> String {
    let Some((list, rest)) = path.split_once("[]") else { return test(&field(root, path)) };
    holds(&field(root, list), "l", &format!("type(l) == list && l.exists(e, {})", any("e", rest, test)))
}

/// Builds a test of whether `optional` has a value that passes `test`, in which the value is called `name`.
fn holds(optional: &str, name: &str, test: &str) -> String {
    format!("{optional}.optMap({name}, {test}).orValue(false)")
}

/// Builds the string that `optional` holds, or the empty string if it holds anything else.
pub fn text(optional: &str) -> String {
    format!("{optional}.optMap(t, type(t) == string ? t : '').orValue('')")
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
    compare(NEW_AND_OLD, "o", &views("o", path, view), DIFFER)
}

/// Builds `test` of the `view` of both values in `new_and_old`. In `view`, the value is called `name`. In `test`, the two
/// views are called `v[0]` and `v[1]`.
pub fn compare(new_and_old: &str, name: &str, view: &str, test: &str) -> String {
    format!("[{new_and_old}.map({name}, {view})].exists(v, {test})")
}

/// Builds an expression for `view` of each value at `path`, in lists nested as the values are.
pub fn views(root: &str, path: &str, view: &dyn Fn(&str) -> String) -> String {
    let Some((list, rest)) = path.split_once("[]") else { return view(&field(root, path)) };
    each(&field(root, list), "list", &views("e", rest, view))
}

/// Builds the list of `view` for each item or key `e` of the `optional` value `c`, if that has the type `list_or_map`.
pub fn each(optional: &str, list_or_map: &str, view: &str) -> String {
    format!("{optional}.optMap(c, type(c) == {list_or_map} ? c.map(e, {view}) : []).orValue([])")
}

/// Joins alternatives with `||`, each on its own line, and puts the whole in brackets.
pub fn either(alternatives: impl IntoIterator<Item = String>) -> String {
    let alternatives: Vec<_> = alternatives.into_iter().map(|text| text.replace('\n', "\n  ")).collect();
    format!("(\n  {}\n)", alternatives.join(" ||\n  "))
}
