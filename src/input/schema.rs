//! Mistakes that the API server refuses before it calls any webhook, and that only an offline check can explain.
//!
//! Kueue gains fields over time, so an unknown one counts only where it is surely a mistake: a slip for a known field,
//! a known field at the wrong depth or in the wrong API version, or anything within a resource group.

use serde::Deserialize;
use serde_json::Value;

use crate::finding::{Finding, ObjectRef};
use crate::k8s::{FieldPath, ParseError, Quantity};
use crate::rules;
use crate::snapshot::Kind;
use crate::text::{closest, listed, printable, shortened};

const OURS: [Kind; 6] =
    [Kind::ClusterQueue, Kind::ResourceFlavor, Kind::Cohort, Kind::LocalQueue, Kind::FlavorPolicy, Kind::MachineFamily];

/// The fields under each key, as of Kueue v0.19. A kind's name stands for its `spec`.
const FIELDS: [(&str, &str); 18] = [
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
    ("FlavorPolicy", "clusterQueueSelector coupledResources cpuBaseline flavorOrder rules"),
    ("MachineFamily", "arch like score scorePerVcpu types"),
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
];

/// A field that an API version lacks, and what it has instead.
const RENAMED: [(&str, &str, &str); 5] = [
    ("v1beta2", "cohort", "cohortName"),
    ("v1beta2", "admissionChecks", "admissionChecksStrategy"),
    ("v1beta1", "cohortName", "cohort"),
    ("v1beta1", "parent", "parentName"),
    ("v1beta2", "parent", "parentName"),
];

/// The kind that a document was meant to be, if its `apiVersion` or `kind` is a slip for one of ours.
pub(super) fn intended_kind(api_version: &str, kind: &str) -> Option<Kind> {
    let lower = api_version.to_lowercase();
    let is_near = lower.is_empty() || lower.contains("kueue") || lower.contains("flavorguard");
    let name = closest(kind, OURS.map(Kind::name)).filter(|name| is_near && (!lower.is_empty() || *name == kind))?;
    OURS.into_iter().find(|known| known.name() == name)
}

/// What the API server would refuse in an object that is meant as a `kind`.
pub(super) fn findings(kind: Kind, object: &ObjectRef, json: &str) -> Vec<Finding> {
    let Some(Ok(root)) = OURS.contains(&kind).then(|| serde_json::from_str::<Value>(json)) else { return Vec::new() };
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

/// `v1`, `v2alpha1` and the like.
fn is_version(text: &str) -> bool {
    let is_number = |text: &str| text.parse::<u8>().is_ok();
    let Some(rest) = text.strip_prefix('v') else { return false };
    let stage = rest.split_once("alpha").or_else(|| rest.split_once("beta"));
    stage.map_or(is_number(rest), |(major, minor)| is_number(major) && is_number(minor))
}

fn fields_under(key: &str) -> Option<impl Iterator<Item = &'static str> + Clone> {
    FIELDS.iter().find(|(parent, _)| *parent == key).map(|(_, fields)| fields.split(' '))
}

struct Walk<'a> {
    kind: Kind,
    version: &'a str,
    object: &'a ObjectRef,
    findings: Vec<Finding>,
}

impl Walk<'_> {
    /// `parent` is the key that `value` is under. Its path is worked out only for a finding.
    fn visit(&mut self, value: &Value, parent: &str, path: &dyn Fn() -> FieldPath) {
        let Some(known) = fields_under(parent) else { return };
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.visit(item, parent, &|| path().index(index));
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            let path = || path().key(key);
            let renamed = RENAMED.iter().find(|&&(version, old, _)| version == self.version && old == key);
            if let Some((version, _, new)) = renamed.filter(|(.., new)| known.clone().any(|field| field == *new)) {
                self.report(path(), format!("{version} has no field `{key}`"), format!("use `{new}` instead"));
            } else if !known.clone().any(|field| field == key) {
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

    /// The fix for an unknown field, if it is surely a mistake.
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

    /// What Kueue refuses in fields that no rule reads.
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
