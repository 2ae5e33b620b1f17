//! The role of a Pod in a group.
//!
//! Kueue makes one pod set of all the members that have the same `role-hash`, and picks its flavor by one of them. It
//! stamps that hash before we add an affinity, so we give a member that makes demands of its own a role of its own:
//! `1a2b3c4d` becomes `1a2b3c4d-fg5e6f7a8b`.
//!
//! The suffix is a digest of the member's annotations, and not of the affinity. A replacement starts only if it has the
//! role of the Pod that it replaces, and the affinity changes with the cluster's baselines, flavors and Nodes.

use std::collections::BTreeSet;
use std::hash::Hasher;

use smol_str::format_smolstr;

use super::joined::{has_own_demands, own_demands, without_own_demands};
use super::{Arrival, Guard, Placement};
use crate::k8s::{Name, items};
use crate::snapshot::Snapshot;
use crate::workload::{Joinable, Joins, Workload};

/// Our suffix is this mark, followed by [`DIGITS`] hexadecimal digits.
pub const MARK: &str = "-fg";
pub const DIGITS: usize = 8;
/// A role names a pod set, so it may have 63 characters with our suffix.
const LONGEST_BASE: usize = 63 - MARK.len() - DIGITS;

/// The role that a new Pod should have. None if its role is not ours to decide.
pub(super) fn for_new_pod(placement: &Placement<'_>, cluster: &Snapshot) -> Option<Name> {
    let pod = placement.guard.workload;
    let role = free_role(pod)?;
    // If the Workload exists, the Pod replaces a member, and has to follow whatever was decided for that member.
    let existing = placement.guard.joined(cluster).and_then(|joined| in_workload(role, pod, joined));
    // A copy of a Pod, or a second call, brings a suffix that may no longer apply.
    let base = without_suffix(role);
    existing.or_else(|| match has_own_demands(pod) && differs_from_plain_member(placement, cluster) {
        true => Some(with_suffix(base, pod)),
        false => Some(base.into()),
    })
}

/// The name of the pod set that the group's Workload has for a Pod that comes with `role`.
pub(super) fn in_workload(role: &Name, pod: &Workload, joined: &Joinable) -> Option<Name> {
    if free_role(pod).is_none() {
        return Some(role.clone());
    }
    let base = without_suffix(role);
    [with_suffix(base, pod), base.into()].into_iter().find(|name| joined.has_pod_set(name))
}

/// The role that an updated Pod should have, if that is not the one in the update. Applying a manifest again would
/// otherwise take our suffix off a role that the user wrote, and with it the Pod out of its pod set.
pub(super) fn for_updated_pod(old: &Workload, new: &Workload) -> Option<Name> {
    let stored = free_role(old).filter(|role| without_suffix(role) != *role)?;
    let incoming = new.joins.as_ref()?.member.as_ref()?.role.as_ref();
    let is_same_base = incoming.is_none_or(|role| shortened(without_suffix(role)) == without_suffix(stored));
    is_same_base.then(|| stored.clone())
}

/// The role of a Pod whose group can have any roles. A prebuilt Workload has named its pod sets already, and under fast
/// admission there is only one. A Pod with no role yet needs nothing from us: Kueue will hash it with our affinity.
fn free_role(pod: &Workload) -> Option<&Name> {
    let Joins { is_prebuilt: false, member: Some(member), .. } = pod.joins.as_ref()? else { return None };
    member.role.as_ref().filter(|_| !member.has_fast_admission)
}

/// Whether the Pod's annotations give it another affinity than it would have without them.
fn differs_from_plain_member(placement: &Placement<'_>, cluster: &Snapshot) -> bool {
    let plain = without_own_demands(&placement.guard);
    let plain = Placement::decide(Guard::of(&plain, Arrival::Stored, cluster), cluster);
    placement.pod_sets.iter().zip(&plain.pod_sets).any(|(own, plain)| own.alternatives != plain.alternatives)
}

fn with_suffix(base: &str, pod: &Workload) -> Name {
    // The order, case and spacing of a list mean nothing.
    let demands: BTreeSet<String> = own_demands(pod)
        .flat_map(|(key, list)| items(list).map(move |item| format!("{key}={}", item.to_ascii_lowercase())))
        .collect();
    format_smolstr!("{}{MARK}{}", shortened(base), digest(&Vec::from_iter(demands).join(",")))
}

fn without_suffix(role: &str) -> &str {
    let is_digest = |text: &str| text.len() == DIGITS && text.bytes().all(|byte| b"0123456789abcdef".contains(&byte));
    role.rsplit_once(MARK).filter(|(_, digits)| is_digest(digits)).map_or(role, |(base, _)| base)
}

/// `base`, or its digest if it leaves no room for our suffix.
fn shortened(base: &str) -> Name {
    if base.len() > LONGEST_BASE { digest(base) } else { base.into() }
}

/// Running groups hold these digests, so they must stay the same from one release to the next.
fn digest(text: &str) -> Name {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    format_smolstr!("{:0DIGITS$x}", hasher.finish() as u32)
}
