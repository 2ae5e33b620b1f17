//! Generates the parts of `manifests/` that follow from the lists of kinds: both webhook configurations with their
//! match conditions, and the ClusterRole. Only tests run this; `e2e/registration.rs` proves it on a real API server.

mod accelerators;
mod cel;
mod conditions;
mod role;
mod templates;
mod webhooks;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

use crate::dev::testing::assert_generated;
use crate::snapshot::Kind;

const HEADER: &str = "# Generated from src/dev/registration by `make generate`. docs/registration.md explains it.\n";

/// Returns each API group among `kinds`, with its plurals separated by commas.
fn by_group(kinds: impl IntoIterator<Item = Kind>) -> impl Iterator<Item = (&'static str, String)> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for kind in kinds {
        groups.entry(kind.group()).or_default().insert(kind.plural());
    }
    groups.into_iter().map(|(group, plurals)| (group, Vec::from_iter(plurals).join(", ")))
}

#[test]
fn generated_registrations_are_fresh() {
    assert_generated("manifests/validating-webhooks.yaml", &webhooks::validating());
    assert_generated("manifests/mutating-webhooks.yaml", &webhooks::mutating());
}

#[test]
fn generated_cluster_role_is_fresh() {
    assert_generated("manifests/cluster-role.yaml", &role::cluster_role());
    assert_generated("manifests/watch-pods/rbac.yaml", &role::pod_watch());
}
