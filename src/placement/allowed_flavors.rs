//! The `allowed-flavors` annotation, read once so that its length does not multiply with the flavors and pod sets.

use std::collections::HashSet;

use smol_str::StrExt;

use crate::k8s::{Labels, Name, annotation, items};

/// The names in one annotation, in lower case.
#[derive(Debug)]
pub(super) struct AllowedFlavors(HashSet<Name>);

impl AllowedFlavors {
    /// None if `annotations` has no such list.
    pub fn of(annotations: &Labels) -> Option<Self> {
        let list = annotations.value(annotation::ALLOWED_FLAVORS)?;
        Some(Self(items(list).map(StrExt::to_ascii_lowercase_smolstr).collect()))
    }

    pub fn names(&self, flavor: &str) -> bool {
        self.0.contains(&flavor.to_ascii_lowercase_smolstr())
    }
}
