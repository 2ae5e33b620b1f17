//! Overlays: files that add to the built-in catalog or correct it.
//!
//! Users keep these, so version 1 must stay readable. An entry changes only the fields that it gives; that way an
//! imported type keeps its price, and a family that a later release measures gains its score.

use serde::{Deserialize, Serialize};

use super::{Arch, Catalog, Cloud, Family, MachineType};
use crate::k8s::{Name, ParseError, from_json, is_label_value};
use crate::text::shortened;

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum OverlayError {
    #[error("this is not a catalog overlay, as it has no `version`; `flavorguard catalog import` makes one")]
    NoVersion,
    #[error("this overlay has version {0}, and this release reads version {VERSION}; upgrade flavorguard")]
    Version(u64),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Field(#[from] ParseError),
    #[error("`{name}` {problem}")]
    Entry { name: String, problem: String },
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Overlay {
    version: u32,
    /// Where the figures come from, for `catalog show`.
    #[serde(default)]
    source: Name,
    #[serde(default)]
    families: Vec<FamilyEntry>,
    #[serde(default)]
    types: Vec<TypeEntry>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FamilyEntry {
    pub cloud: Cloud,
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arch: Option<Arch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads_per_core: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub burstable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score_per_vcpu: Option<f64>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TypeEntry {
    pub cloud: Cloud,
    pub name: Name,
    pub family: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vcpus: Option<u32>,
    /// This and `ticks` are only for whoever reads the file. Both follow from other fields, so loading ignores them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cores: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ghz: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticks: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_mib: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_pods: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_hour: Option<f64>,
}

impl Overlay {
    pub(super) fn new(source: &str, families: Vec<FamilyEntry>, types: Vec<TypeEntry>) -> Self {
        Self { version: VERSION, source: source.into(), families, types }
    }

    pub fn parse(json: &str) -> Result<Self, OverlayError> {
        // The version is checked first. Otherwise a later version would be refused for its unknown fields. A version
        // that is not a number is left to `from_json`, whose error names the field.
        let document: serde_json::Value = serde_json::from_str(json)?;
        match document.get("version").ok_or(OverlayError::NoVersion)?.as_u64() {
            Some(version) if version != u64::from(VERSION) => Err(OverlayError::Version(version)),
            _ => Ok(from_json(json)?),
        }
    }

    pub fn type_count(&self) -> usize {
        self.types.len()
    }

    pub fn family_names(&self) -> impl Iterator<Item = &Name> {
        self.families.iter().map(|family| &family.name)
    }

    /// The catalog `base` with this overlay applied. Each type that it changes records `file` as its source.
    pub fn apply(&self, base: &Catalog, file: &str) -> Result<Catalog, OverlayError> {
        let source: Name =
            if self.source.is_empty() { file.into() } else { format!("{file} ({})", self.source).into() };
        let families = self.families.iter().map(|entry| entry.merged_with(base)).collect::<Result<_, _>>()?;
        let catalog = base.extended(families, Vec::new());
        let types = self.types.iter().map(|entry| entry.merged_with(&catalog, &source)).collect::<Result<_, _>>()?;
        Ok(catalog.extended(Vec::new(), types))
    }
}

impl FamilyEntry {
    /// The family that this entry describes, with the fields that it leaves out taken from `base`.
    fn merged_with(&self, base: &Catalog) -> Result<Family, OverlayError> {
        check_entry(&self.name, &[("score", self.score), ("score_per_vcpu", self.score_per_vcpu)])?;
        let known = base.families_named(&self.name).find(|family| family.cloud == self.cloud).cloned();
        let new = || Family { cloud: self.cloud, name: self.name.clone(), basis: "none".into(), ..Family::default() };
        let old = known.unwrap_or_else(new);
        let scored = self.score.or(self.score_per_vcpu).is_some();
        let family = Family {
            arch: self.arch.or(old.arch),
            vendor: self.vendor.clone().unwrap_or(old.vendor),
            cpu: self.cpu.clone().unwrap_or(old.cpu),
            threads_per_core: self.threads_per_core.filter(|threads| *threads > 0).or(old.threads_per_core),
            burstable: self.burstable.unwrap_or(old.burstable),
            score: self.score.or(old.score),
            score_per_vcpu: self.score_per_vcpu.or(old.score_per_vcpu),
            features: old.features.filter(|_| self.arch.is_none_or(|arch| old.arch.is_none_or(|was| was == arch))),
            basis: if scored { "declared".into() } else { old.basis },
            samples: if scored { 0 } else { old.samples },
            ..old
        };
        if family.score.is_some() && family.arch.is_none() {
            return Err(fault(&self.name, "has a score but no `arch`; add amd64 or arm64"));
        }
        Ok(family)
    }
}

impl TypeEntry {
    /// The type that this entry describes, with the fields that it leaves out taken from `base`.
    fn merged_with(&self, base: &Catalog, source: &Name) -> Result<MachineType, OverlayError> {
        let counts = [("vcpus", self.vcpus), ("memory_mib", self.memory_mib), ("max_pods", self.max_pods)];
        check_entry(&self.name, &counts.map(|(field, count)| (field, count.map(f64::from))))?;
        check_entry(&self.name, &[("ghz", self.ghz), ("usd_per_hour", self.usd_per_hour)])?;
        if !base.families_named(&self.family).any(|family| family.cloud == self.cloud) {
            let family = shortened(&self.family, 63);
            return Err(fault(
                &self.name,
                format!("is of the unknown family {}/{family}; add it to `families`", self.cloud),
            ));
        }
        let old = base.listed_type(&self.name).map(|(_, size)| size.clone()).unwrap_or_default();
        Ok(MachineType {
            cloud: self.cloud,
            name: self.name.clone(),
            family: self.family.clone(),
            vcpus: self.vcpus.or(old.vcpus),
            memory_mib: self.memory_mib.or(old.memory_mib),
            ghz: self.ghz.or(old.ghz),
            gpus: self.gpus.or(old.gpus),
            max_pods: self.max_pods.or(old.max_pods),
            usd_per_hour: self.usd_per_hour.or(old.usd_per_hour),
            overlay: Some(source.clone()),
            repriced: self.usd_per_hour.is_some() || old.repriced,
        })
    }
}

fn fault(name: &str, problem: impl Into<String>) -> OverlayError {
    OverlayError::Entry { name: shortened(name, 70).into_owned(), problem: problem.into() }
}

/// Refuses an entry whose name or figures cannot be used. Each figure comes with the name of its field.
fn check_entry(name: &str, figures: &[(&str, Option<f64>)]) -> Result<(), OverlayError> {
    // Names end up in workloads' affinity, where the API server refuses one that is not a valid label value.
    if name.is_empty() || !is_label_value(name) {
        return Err(fault(name, "cannot be a node label's value; use up to 63 letters, digits, `-`, `_` and `.`"));
    }
    match figures.iter().find(|(_, figure)| figure.is_some_and(|figure| figure <= 0.0 || figure >= 1e9)) {
        Some((field, _)) => Err(fault(name, format!("needs a `{field}` above zero and below a billion, or none"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(json: &str) -> Result<Catalog, String> {
        Overlay::parse(json).and_then(|overlay| overlay.apply(&Catalog::builtin(), "f")).map_err(|e| e.to_string())
    }

    /// Every field of version 1. This text may never change.
    const VERSION_1: &str = r#"{"version": 1, "source": "our contract",
        "families": [{"cloud": "aws", "name": "c99", "arch": "amd64", "vendor": "intel", "cpu": "Next Lake",
            "threads_per_core": 2, "burstable": false, "score": 200, "score_per_vcpu": 210}],
        "types": [{"cloud": "aws", "name": "c99.large", "family": "c99", "vcpus": 2, "cores": 1, "ghz": 4.0,
            "ticks": 8000, "memory_mib": 4096, "gpus": 0, "max_pods": 29, "usd_per_hour": 0.1},
            {"cloud": "aws", "name": "c6i.large", "family": "c6i", "usd_per_hour": 0.05}]}"#;

    #[test]
    fn version_1_adds_entries_and_changes_only_the_fields_given() {
        let catalog = load(VERSION_1).unwrap();
        let new = catalog.machine("c99.large").unwrap();
        assert_eq!((new.family.score, new.size.unwrap().ticks()), (Some(200.0), Some(8000)));
        let known = catalog.machine("c6i.large").unwrap().size.unwrap();
        assert_eq!((known.usd_per_hour, known.vcpus, known.max_pods), (Some(0.05), Some(2), Some(29)));
        assert_eq!(known.overlay.as_deref(), Some("f (our contract)"));
    }

    #[test]
    fn faults_are_named() {
        let cases = [
            (r#""version": 1"#, r#""version": 2, "racks": []"#, "has version 2"),
            (r#""version": 1"#, r#""InstanceTypes": []"#, "not a catalog overlay"),
            (r#""score": 200"#, r#""scroe": 200"#, "unknown field `scroe`"),
            (r#""arch": "amd64","#, "", "`c99` has a score but no `arch`"),
            (r#""family": "c99""#, r#""family": "c98""#, "unknown family aws/c98"),
            ("0.05", "0", "`c6i.large` needs a `usd_per_hour` above zero"),
            ("c99.large", "c99 large", "cannot be a node label's value"),
        ];
        for (good, bad, expected) in cases {
            let error = load(&VERSION_1.replace(good, bad)).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
