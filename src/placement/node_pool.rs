//! Replacing a NodePool's baseline requirement with the families that meet it.
//!
//! Karpenter replaces every node whose family a pool's requirements stop allowing. So while the baseline stays as it
//! is, no family that was stored is ever dropped, whatever a newer catalog says.

use super::applied::{Applied, fingerprint};
use super::patch::Patch;
use crate::catalog::{Catalog, Family, Machines, Platform};
use crate::k8s::{FieldPath, Name, Operator, Requirement, annotation};
use crate::snapshot::NodePool;

/// The path of a pool's requirement.
pub fn requirement_path(index: usize) -> FieldPath {
    FieldPath::new("spec.template.spec.requirements").index(index)
}

/// The families that meet the pool's baseline and its other requirements. None without a baseline that can be read.
pub fn families(pool: &NodePool, catalog: &Catalog) -> Option<Vec<Name>> {
    let accepts = pool.baseline(catalog)?.1.ok()?.filter(catalog).accepts;
    Some(allowed(pool, catalog, |family| accepts.has_family(family)))
}

/// The families that pass `keep` and that the pool's cloud and requirements allow.
fn allowed(pool: &NodePool, catalog: &Catalog, keep: impl Fn(&Family) -> bool) -> Vec<Name> {
    let cloud = pool.platform.and_then(Platform::cloud);
    let mut machines = Machines::of_families(catalog, |family| family.is_in(cloud) && keep(family));
    if let Some(selected) = catalog.selected_by(&pool.requirements, true) {
        machines.retain(&selected);
    }
    machines.families(catalog).map(|family| family.name.clone()).collect()
}

/// The JSON Patch for a pool that is created, or updated from `old`.
pub fn patch(pool: &NodePool, old: Option<&NodePool>, catalog: &Catalog) -> Option<Vec<u8>> {
    let mut patch = Patch::default();
    let had = pool.metadata.annotation(annotation::APPLIED);
    let depth = 1 + usize::from(pool.has_annotations);
    let Some((index, baseline)) = pool.baseline(catalog) else {
        // Once the user has edited our list of families or taken it out, the record of it is removed too.
        if had.is_some() && stored(pool).is_none() {
            patch.set_applied(None, depth);
        }
        return patch.finish();
    };
    let why = format!("{} from the NodePool", baseline.ok()?);
    let mut names = families(pool, catalog)?;
    if let Some(old) = old
        && let Some((old_index, record)) = stored(old)
        && record.why == [why.as_str()]
    {
        // The baseline is the one that was stored, so every stored family that the pool still allows is kept.
        let before = &old.requirements[old_index].values;
        let others =
            |pool: &NodePool, skip: usize| [&pool.requirements[..skip], &pool.requirements[skip + 1..]].concat();
        names = if others(old, old_index) == others(pool, index) {
            before.clone()
        } else {
            allowed(pool, catalog, |family| names.contains(&family.name) || before.contains(&family.name))
        };
    }
    if names.is_empty() {
        return None;
    }

    let key = pool.platform.and_then(Platform::family_label)?;
    let requirement = Requirement::new(key, Operator::In, names);
    // The requirement is replaced field by field, so that its `minValues` stays.
    patch.set(&requirement_path(index), &["key"], 0, &requirement.key);
    patch.set(&requirement_path(index), &["values"], 0, &requirement.values);
    let mut record = Applied::default();
    (record.why, record.added) = (vec![why], vec![fingerprint(&requirement)]);
    let text = record.into_text();
    if text.as_deref() != had {
        patch.set_applied(text.as_deref(), depth);
    }
    patch.finish()
}

/// The index of the requirement that we wrote into the pool, and the `applied` annotation that records it.
fn stored(pool: &NodePool) -> Option<(usize, Applied)> {
    let record = Applied::read(&pool.metadata.annotations);
    Some((pool.requirements.iter().rposition(|requirement| record.added.contains(&fingerprint(requirement)))?, record))
}
