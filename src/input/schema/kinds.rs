//! The kinds whose fields are checked, which are Kueue's and ours, each in every version that is served.

use std::sync::LazyLock;

use kube::CustomResourceExt;

use super::shape::{Shape, anything, object};
use super::{kueue, metadata};
use crate::crd::{self, FlavorPolicy, MachineFamily};
use crate::k8s::Name;
use crate::text::closest;

/// One kind in one API version.
pub(super) struct Served {
    pub group: &'static str,
    pub version: Name,
    pub kind: Name,
    /// The shape of the whole object.
    pub shape: Shape,
}

/// Of each kind's versions, the newest comes last.
pub(super) static SERVED: LazyLock<Vec<Served>> = LazyLock::new(|| {
    let mut served = Vec::new();
    for (version, which) in kueue::VERSIONS {
        for (kind, fields) in kueue::kinds(which) {
            served.push(Served::new(crate::kueue::GROUP, version, kind, fields));
        }
    }
    for definition in [FlavorPolicy::crd(), MachineFamily::crd()] {
        for version in &definition.spec.versions {
            let schema = serde_json::to_value(&version.schema).unwrap_or_default();
            let outline = Shape::outline_of(&schema["openAPIV3Schema"]);
            let fields = outline.fields().iter().map(|(name, shape)| match name.as_str() {
                "status" => ("status", anything()),
                name => (name, shape.clone()),
            });
            served.push(Served::new(crd::GROUP, &version.name, &definition.spec.names.kind, fields.collect()));
        }
    }
    served
});

impl Served {
    fn new(group: &'static str, version: &str, kind: &str, fields: Vec<(&str, Shape)>) -> Self {
        let common = [("apiVersion", anything()), ("kind", anything()), ("metadata", metadata::shape())];
        Self { group, version: version.into(), kind: kind.into(), shape: object(common.into_iter().chain(fields)) }
    }

    /// Returns the newest version of the kind that a document is, or that its `apiVersion` and `kind` are a slip for.
    pub fn meant_by(api_version: &str, kind: &str) -> Option<&'static Self> {
        let api_version = api_version.to_lowercase();
        if !(api_version.is_empty() || api_version.contains("kueue") || api_version.contains("flavorguard")) {
            return None;
        }
        // With no apiVersion to go by, only the exact name of a kind shows what was meant.
        let names = SERVED.iter().map(|served| served.kind.as_str());
        let meant = if api_version.is_empty() { kind } else { closest(kind, names)? };
        Self::named(meant)
    }

    /// Returns the newest version of the kind with this name.
    pub fn named(kind: &str) -> Option<&'static Self> {
        SERVED.iter().rfind(|served| served.kind == kind)
    }

    /// Returns this kind in every version that is served.
    pub fn versions(&self) -> impl Iterator<Item = &'static Self> {
        SERVED.iter().filter(|served| served.kind == self.kind)
    }

    pub fn is_kueues(&self) -> bool {
        self.group == crate::kueue::GROUP
    }
}
