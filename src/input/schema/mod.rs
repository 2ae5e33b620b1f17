//! What the cluster would refuse in a file's queues, flavors and other configuration, beyond what the rules find.
//!
//! Only the offline commands run this. In a cluster, the API server has applied its own Kueue's schema by the time the
//! webhook is called, and that Kueue may be newer than our copy.

mod conditions;
mod immutable;
mod kinds;
mod kueue;
mod metadata;
mod shape;
#[cfg(test)]
mod tests;
mod unknown_field;
mod walk;

use std::borrow::Cow;

use kube::core::Version;
use serde_json::Value;

use self::kinds::Served;
use super::{Content, Item, json};
use crate::finding::{Finding, ObjectRef, Severity};
use crate::k8s::{FieldPath, Name};
use crate::kueue::NEWEST_RELEASE;
use crate::manifest::Document;
use crate::rules;
use crate::snapshot::{Kind, Object, Settings};
use crate::text::shortened;
use crate::workload::KINDS;

/// One reason for the cluster to refuse an object.
#[derive(Debug)]
struct Fault {
    field: FieldPath,
    problem: String,
    help: String,
    /// This is no slip for anything that we know, so a Kueue that is newer than our copy may have it.
    newer_may_accept: bool,
}

impl Fault {
    fn new(field: FieldPath, problem: impl Into<String>, help: impl Into<String>) -> Self {
        Self { field, problem: problem.into(), help: help.into(), newer_may_accept: false }
    }

    fn newer_may_accept(self, newer_may_accept: bool) -> Self {
        Self { newer_may_accept, ..self }
    }

    fn finding(self, object: &ObjectRef, settings: &Settings) -> Option<Finding> {
        let finding = rules::refused(object.clone(), self.field, &self.problem, &self.help);
        let is_kueues = Served::named(&object.kind).is_none_or(Served::is_kueues);
        if is_kueues && self.newer_may_accept { unless_newer_kueue(finding, settings) } else { Some(finding) }
    }
}

/// Returns the kind that a document was meant to be, if its `apiVersion` or `kind` is a slip for one of Kueue's or
/// ours.
pub(super) fn intended_kind(api_version: &str, kind: &str) -> Option<Kind> {
    let meant = Served::meant_by(api_version, kind)?;
    Kind::in_group(meant.group, &meant.kind)
}

/// Whether the fields of this kind are checked.
pub(super) fn covers(kind: Kind) -> bool {
    Served::named(kind.name()).is_some()
}

/// Returns `json` without the fields that are null, which the API server drops from a kind that has a schema. A label
/// that is written with no value is thus no label, and not an empty one.
pub(super) fn without_nulls(kind: Kind, json: &str) -> Cow<'_, str> {
    fn prune(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(prune);
        }
        value.as_array_mut().into_iter().flatten().for_each(prune);
    }
    if !covers(kind) || !json.contains("null") {
        return json.into();
    }
    let mut object = json::tree(json);
    prune(&mut object);
    object.to_string().into()
}

/// Adds to `item.malformed` what the cluster would refuse in its `json`. `stored` is the object that it would replace.
pub(super) fn check(item: &mut Item, json: &str, stored: Option<&Object>, settings: &Settings) {
    let Some(meant) = Served::named(&item.object.kind) else { return };
    let mut faults = faults(meant, &json::tree(json), stored.is_some());
    if let (Some(stored), Content::Config(new)) = (stored, &item.content) {
        faults.extend(immutable::faults(stored, new));
    }
    // A field that made the object unreadable is among the faults too, in plainer words.
    item.malformed.retain(|unreadable| faults.iter().all(|fault| fault.field != unreadable.field));
    item.malformed.extend(faults.into_iter().filter_map(|fault| fault.finding(&item.object, settings)));
}

/// Returns a document whose kind is not known as an item that would be refused, if its kind is a known one in the wrong
/// letter case or is in Kueue's API group.
pub(super) fn unknown_kind(
    Document { api_version, kind, json, origin }: Document,
    settings: &Settings,
) -> Option<Item> {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let mut known = Kind::WATCHED.into_iter().chain(KINDS.iter().map(Kind::Workload));
    let fault = match known.find(|known| known.group() == group && known.name().eq_ignore_ascii_case(&kind)) {
        Some(meant) if !api_version.is_empty() && meant.name() != kind => wrong_kind(&kind, meant.name()),
        _ if group == crate::kueue::GROUP => {
            let kinds = kueue::kinds(kueue::Version::V1beta2).map(|(kind, _)| kind).join(", ");
            let help = format!("write one of {kinds}");
            Fault::new(FieldPath::new("kind"), "Kueue has no such kind", help).newer_may_accept(true)
        }
        _ => return None,
    };
    let name = json::tree(&json)["metadata"]["name"].as_str().unwrap_or_default().into();
    let object = ObjectRef { kind, namespace: None, name };
    let malformed = vec![fault.finding(&object, settings)?];
    Some(Item {
        object,
        origin: Some(origin),
        content: Content::Unreadable,
        json: None,
        malformed,
        uid: Name::default(),
        has_owner: false,
        asked_as: None,
        update: None,
    })
}

/// Settles a rule's finding on `item`. Where Kueue's release decides, the rule only warns and leaves the verdict to the
/// cluster. A file has no cluster to ask, so there the newest release that we know decides. A stored object has been
/// accepted already.
pub(super) fn predicted(finding: Finding, item: &Item, settings: &Settings) -> Option<Finding> {
    let depends_on_release =
        finding.severity == Severity::Warn && rules::rule(finding.rule).is_some_and(|rule| rule.fixed);
    match depends_on_release {
        false => Some(finding),
        true if item.is_stored() => None,
        true => unless_newer_kueue(Finding { severity: Severity::Deny, ..finding }, settings),
    }
}

fn unless_newer_kueue(mut finding: Finding, settings: &Settings) -> Option<Finding> {
    finding.help += &format!("\nIf your Kueue is newer than {NEWEST_RELEASE} and accepts it, pass --newer-kueue.");
    (!settings.newer_kueue).then_some(finding)
}

fn faults(meant: &Served, root: &Value, is_update: bool) -> Vec<Fault> {
    let served = match served_as(meant, root) {
        Ok(served) => served,
        Err(fault) => return fault.into_iter().collect(),
    };
    // Kueue's mutating webhook adds its finalizer to a new ClusterQueue, and in passing writes the whole object again.
    let has_finalizer = |finalizers: &Vec<Value>| finalizers.iter().any(|name| name == crate::kueue::IN_USE_FINALIZER);
    let is_rewritten = served.kind == "ClusterQueue"
        && !is_update
        && !root["metadata"]["finalizers"].as_array().is_some_and(has_finalizer);
    let mut faults = walk::faults(served, root, is_rewritten);
    if faults.iter().all(|fault| fault.newer_may_accept) {
        faults.extend(metadata::faults(&root["metadata"], served.kind == "LocalQueue"));
        faults.extend(conditions::faults(&served.kind, &root["spec"]));
    }
    faults
}

/// Returns the kind and version that the API server would take an object for. Otherwise it returns the fault, unless a
/// rule reports that.
fn served_as(meant: &Served, root: &Value) -> Result<&'static Served, Option<Fault>> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| root[key].as_str().unwrap_or_default());
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let wrong_version = |problem: String| {
        let help = format!("write apiVersion: {}/{}", meant.group, meant.version);
        Fault::new(FieldPath::new("apiVersion"), problem, help)
    };
    let fault = match meant.versions().find(|served| served.version == version) {
        _ if group != meant.group || !is_version(version) => {
            wrong_version(format!("no {} is served under this apiVersion", meant.kind))
        }
        _ if kind != meant.kind => wrong_kind(kind, &meant.kind),
        Some(served) => return Ok(served),
        None if Version::parse(version).generation() > Version::parse(&meant.version).generation() => {
            wrong_version(format!("no {kind} is served in {version}")).newer_may_accept(true)
        }
        // `retired-api` shows what a ClusterQueue in its first form becomes.
        None if kind == "ClusterQueue" && root["spec"]["resources"].as_array().is_some_and(|all| !all.is_empty()) => {
            return Err(None);
        }
        None => wrong_version(format!("{kind} is no longer served in {version}")),
    };
    Err(Some(fault))
}

/// The fault of an object whose kind is `written` where `meant` was meant.
fn wrong_kind(written: &str, meant: &str) -> Fault {
    let problem = match written.eq_ignore_ascii_case(meant) {
        true => format!("kinds are case-sensitive, and `{written}` is not `{meant}`"),
        false => format!("there is no kind `{}`", shortened(written, 80)),
    };
    Fault::new(FieldPath::new("kind"), problem, format!("write kind: {meant}"))
}

/// Whether `text` could be an API version, such as `v1` or `v2alpha1`. One that ends without its number (`v1beta`), or
/// whose numbers are far beyond any real API's, is a typing mistake.
fn is_version(text: &str) -> bool {
    match Version::parse(text) {
        Version::Stable(major) => major < 256,
        Version::Alpha(major, Some(minor)) | Version::Beta(major, Some(minor)) => major < 256 && minor < 256,
        _ => false,
    }
}
