//! Mistakes that the API server refuses before it calls any webhook, and that only an offline check can explain.
//!
//! Kueue gains fields over time, so an unknown one counts only where it is surely a mistake: a slip for a known field,
//! a known field at the wrong depth or in the wrong API version, or anything within a resource group or a baseline.

use kube::core::Version;
use serde::Deserialize;
use serde_json::Value;

use crate::finding::{Finding, ObjectRef};
use crate::k8s::{FieldPath, ParseError, Quantity};
use crate::rules;
use crate::snapshot::Kind;
use crate::text::{closest, listed, printable, shortened};

/// The kinds whose fields are checked here.
const CHECKED_KINDS: [Kind; 6] =
    [Kind::ClusterQueue, Kind::ResourceFlavor, Kind::Cohort, Kind::LocalQueue, Kind::FlavorPolicy, Kind::MachineFamily];

/// The fields under each key, as of Kueue v0.19. A kind's name stands for its `spec`.
const FIELDS: [(&str, &str); 19] = [
    ("", "apiVersion kind metadata spec status"),
    ("metadata", "name generateName namespace labels annotations finalizers generation"),
    (
        "ClusterQueue",
        "admissionChecks admissionChecksStrategy admissionScope cohort cohortName concurrentAdmissionPolicy \
         fairSharing flavorFungibility namespaceSelector preemption queueingStrategy resourceGroups stopPolicy",
    ),
    ("Cohort", "fairSharing parentName resourceGroups"),
    ("ResourceFlavor", "nodeLabels nodeTaints tolerations topologyName"),
    ("LocalQueue", "clusterQueue fairSharing stopPolicy"),
    (
        "FlavorPolicy",
        "clusterQueueSelector coupledResources cpuBaseline cpuFeatures flavorOrder gpuBaseline mode rules",
    ),
    ("MachineFamily", "arch features like nodeSelector score scorePerVcpu types"),
    ("resourceGroups", "coveredResources flavors"),
    ("flavors", "name resources"),
    ("resources", "name nominalQuota borrowingLimit lendingLimit"),
    ("flavorFungibility", "preference whenCanBorrow whenCanPreempt"),
    ("preemption", "borrowWithinCohort reclaimWithinCohort withinClusterQueue"),
    ("namespaceSelector", "matchExpressions matchLabels"),
    ("clusterQueueSelector", "matchExpressions matchLabels"),
    ("nodeTaints", "effect key timeAdded value"),
    ("tolerations", "effect key operator tolerationSeconds value"),
    ("cpuBaseline", "allowFlex anyOf tolerancePercent"),
    ("gpuBaseline", "anyOf tolerancePercent"),
];

/// Each entry is an API version, a field that the version lacks, and the field that it has instead.
const RENAMED: [(&str, &str, &str); 5] = [
    ("v1beta2", "cohort", "cohortName"),
    ("v1beta2", "admissionChecks", "admissionChecksStrategy"),
    ("v1beta1", "cohortName", "cohort"),
    ("v1beta1", "parent", "parentName"),
    ("v1beta2", "parent", "parentName"),
];

/// Returns the kind that a document was meant to be, if its `apiVersion` or `kind` is a slip for one of Kueue's or
/// ours.
pub(super) fn intended_kind(api_version: &str, kind: &str) -> Option<Kind> {
    let meant = closest(kind, CHECKED_KINDS.map(Kind::name))?;
    let api_version = api_version.to_lowercase();
    // With no apiVersion to go by, only the exact name of a kind shows what was meant.
    let is_meant = if api_version.is_empty() {
        meant == kind
    } else {
        api_version.contains("kueue") || api_version.contains("flavorguard")
    };
    CHECKED_KINDS.into_iter().find(|known| is_meant && known.name() == meant)
}

/// Returns what the API server would refuse in an object that is meant as a `kind`.
pub(super) fn findings(kind: Kind, object: &ObjectRef, json: &str) -> Vec<Finding> {
    if !CHECKED_KINDS.contains(&kind) {
        return Vec::new();
    }
    let Ok(root) = serde_json::from_str::<Value>(json) else { return Vec::new() };
    let (group, version) = root["apiVersion"].as_str().and_then(|text| text.split_once('/')).unwrap_or_default();
    let current = if kind.group() == crate::crd::GROUP { "v1alpha1" } else { "v1beta2" };
    let mut walk = Walk { kind, version, object, findings: Vec::new() };
    if group != kind.group() || !is_version(version) {
        let problem = format!("no {} is served under this apiVersion", kind.name());
        walk.report(FieldPath::new("apiVersion"), problem, format!("write apiVersion: {}/{current}", kind.group()));
    } else if root["kind"] != kind.name() {
        walk.report(FieldPath::new("kind"), "there is no such kind".into(), format!("write kind: {}", kind.name()));
    } else if [current, "v1beta1"].contains(&version) {
        walk.visit(&root, "", &FieldPath::default);
        walk.constraints(&root["spec"]);
    }
    if object.name.is_empty() && walk.findings.is_empty() {
        walk.report(FieldPath::new("metadata.name"), "it has no name".into(), "set metadata.name".into());
    }
    walk.findings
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

fn fields_under(key: &str) -> Option<impl Iterator<Item = &'static str> + Clone> {
    FIELDS.iter().find(|(parent, _)| *parent == key).map(|(_, fields)| fields.split(' '))
}

/// One pass over an object's fields, which collects the findings.
struct Walk<'a> {
    kind: Kind,
    version: &'a str,
    object: &'a ObjectRef,
    findings: Vec<Finding>,
}

impl Walk<'_> {
    /// Checks the fields of `value`, which is under the key `parent`. `path` is called only when there is a finding.
    fn visit(&mut self, value: &Value, parent: &str, path: &dyn Fn() -> FieldPath) {
        let Some(known) = fields_under(parent) else { return };
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.visit(item, parent, &|| path().index(index));
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            let path = || path().key(key);
            let is_known = |name: &str| known.clone().any(|field| field == name);
            let renamed = RENAMED.iter().find(|&&(version, old, _)| version == self.version && old == key);
            if let Some((version, _, new)) = renamed
                && is_known(new)
            {
                self.report(path(), format!("{version} has no field `{key}`"), format!("use `{new}` instead"));
            } else if !is_known(key) {
                if let Some(help) = self.advice(parent, key) {
                    self.report(path(), format!("there is no field `{}` here", shortened(key, 80)), help);
                }
            } else if let Some(word) = value.as_str() {
                self.choice(key, word, &path);
            } else {
                self.visit(value, if key == "spec" { self.kind.name() } else { key }, &path);
            }
        }
    }

    /// Returns the fix for an unknown field, if the field is surely a mistake.
    fn advice(&self, parent: &str, key: &str) -> Option<String> {
        let known = fields_under(parent)?;
        let holds = |holder: &str| fields_under(holder).is_some_and(|mut fields| fields.any(|field| field == key));
        if let Some(meant) = closest(key, known.clone()) {
            Some(format!("write `{meant}`"))
        } else if holds(self.kind.name()) {
            Some("move it directly under `spec`".to_owned())
        } else if holds("metadata") && (parent.is_empty() || parent == self.kind.name()) {
            Some("move it under `metadata`".to_owned())
        } else if ["resourceGroups", "flavors", "resources", "namespaceSelector"].contains(&parent) {
            Some(format!("check its indentation: the fields here are {}", listed(known, "and")))
        } else if ["cpuBaseline", "gpuBaseline"].contains(&parent) {
            Some(format!("the fields here are {}", listed(known, "and")))
        } else {
            None
        }
    }

    /// Checks a field that takes one of a few words.
    fn choice(&mut self, key: &str, word: &str, path: &dyn Fn() -> FieldPath) {
        let words: &[&str] = match (key, self.version) {
            ("whenCanBorrow", "v1beta1") => &["MayStopSearch", "TryNextFlavor", "Borrow"],
            ("whenCanPreempt", "v1beta1") => &["MayStopSearch", "TryNextFlavor", "Preempt"],
            ("whenCanBorrow" | "whenCanPreempt", _) => &["MayStopSearch", "TryNextFlavor"],
            ("queueingStrategy", _) => &["BestEffortFIFO", "StrictFIFO"],
            ("stopPolicy", _) => &["None", "Hold", "HoldAndDrain"],
            ("reclaimWithinCohort", _) => &["Never", "LowerPriority", "Any"],
            ("withinClusterQueue", _) => &["Never", "LowerPriority", "LowerOrNewerEqualPriority"],
            ("effect", _) => &["NoSchedule", "PreferNoSchedule", "NoExecute"],
            _ => return,
        };
        if !word.is_empty() && !words.contains(&word) {
            let problem = format!("`{}` is not a value of {key} in {}", shortened(word, 80), self.version);
            self.report(path(), problem, format!("write {}", listed(words, "or")));
        }
    }

    /// Checks what Kueue refuses in fields that no rule reads.
    fn constraints(&mut self, spec: &Value) {
        let preemption = &spec["preemption"];
        let is_on = |policy: &Value| policy.as_str().is_some_and(|policy| policy != "Never");
        if is_on(&preemption["borrowWithinCohort"]["policy"]) && !is_on(&preemption["reclaimWithinCohort"]) {
            self.report(
                FieldPath::new("spec.preemption.borrowWithinCohort.policy"),
                "the queue would preempt in its cohort to borrow while reclaimWithinCohort is Never".into(),
                "set reclaimWithinCohort to LowerPriority or Any, or remove borrowWithinCohort".into(),
            );
        }
        let weight = Quantity::deserialize(&spec["fairSharing"]["weight"]).unwrap_or_default();
        if weight < Quantity::ZERO && matches!(self.kind, Kind::ClusterQueue | Kind::Cohort) {
            let problem = format!("the fair-sharing weight is negative ({weight})");
            self.report(FieldPath::new("spec.fairSharing.weight"), problem, "write 0 or more".into());
        }
        for (index, toleration) in spec["tolerations"].as_array().into_iter().flatten().enumerate() {
            if !toleration["tolerationSeconds"].is_null() && toleration["effect"] != "NoExecute" {
                self.report(
                    FieldPath::new("spec.tolerations").index(index).key("tolerationSeconds"),
                    "a toleration has a time limit while its effect is not NoExecute".into(),
                    "remove tolerationSeconds, or set effect: NoExecute".into(),
                );
            }
        }
    }

    fn report(&mut self, field: FieldPath, message: String, help: String) {
        let finding = rules::unreadable(self.object.clone(), &ParseError { field, message });
        self.findings.push(Finding { help: printable(&help).into_owned(), ..finding });
    }
}
