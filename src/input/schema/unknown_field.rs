//! Works out what was meant by a field that its object does not have.

use super::Fault;
use super::kinds::Served;
use super::kueue::RENAMED;
use super::shape::{Form, Shape};
use crate::k8s::{FieldPath, Segment};
use crate::text::{closest, shortened};

/// Returns the fault of the field `key` in an object at `parent`, which has the shape `holder`.
pub(super) fn fault(served: &Served, holder: &Shape, key: &str, parent: FieldPath) -> Fault {
    let field = parent.clone().key(key);
    let known = || holder.fields().iter().map(|(name, _)| name.as_str());
    let not_in_version = format!("{} has no field `{}`", served.version, shortened(key, 80));
    let has_replacement = |new: &str| new.split('.').next().is_some_and(|first| holder.field(first).is_some());
    if let Some((_, new)) = RENAMED.iter().find(|(old, new)| *old == key && has_replacement(new)) {
        return Fault::new(field, not_in_version, format!("use `{new}` instead"));
    }
    if let Some(other) = served.versions().find(|other| shape_at(&other.shape, &field).is_some()) {
        let help = format!("remove it, or write the object in {}, which has it", other.version);
        return Fault::new(field, not_in_version, help);
    }

    let problem = format!("there is no field `{}` here", shortened(key, 80));
    let help = match (closest(key, known()), only_place_of(key, &served.shape)) {
        _ if key == "spec" && parent.segments().is_empty() => {
            "move its fields to the top level of the object".to_owned()
        }
        (Some(meant), _) => format!("write `{meant}`"),
        (None, Some(place)) if place.is_empty() => "move it to the top level of the object".to_owned(),
        (None, Some(place)) if place == "spec" => "move it directly under `spec`".to_owned(),
        (None, Some(place)) => format!("move it under `{place}`"),
        (None, None) => {
            let fields = known().collect::<Vec<_>>().join(", ");
            let help = format!("remove it, or check its indentation; the fields here are {fields}");
            let is_in_spec = matches!(parent.segments().first(), Some(Segment::Key(first)) if first == "spec");
            return Fault::new(field, problem, help).newer_may_accept(is_in_spec && key.is_ascii());
        }
    };
    Fault::new(field, problem, help)
}

fn shape_at<'a>(root: &'a Shape, path: &FieldPath) -> Option<&'a Shape> {
    path.segments().iter().try_fold(root, |shape, segment| match (segment, &shape.form) {
        (Segment::Index(_), Form::List(entry, _)) => Some(&**entry),
        (Segment::Key(key), _) => shape.field(key),
        _ => None,
    })
}

/// Returns the path of the object that has a field `key`, such as `spec.resourceGroups[]`, if only one object has.
fn only_place_of(key: &str, root: &Shape) -> Option<String> {
    let mut places = Vec::new();
    let mut pending = vec![(String::new(), root)];
    while let Some((path, shape)) = pending.pop() {
        if let Form::List(entry, _) = &shape.form {
            pending.push((format!("{path}[]"), entry));
        }
        for (name, field) in shape.fields() {
            if name == key {
                places.push(path.clone());
            }
            pending.push((if path.is_empty() { name.to_string() } else { format!("{path}.{name}") }, field));
        }
    }
    places.pop().filter(|_| places.is_empty())
}
