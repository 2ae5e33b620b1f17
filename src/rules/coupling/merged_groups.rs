//! Merges resource groups that share a flavor into one group that Kueue accepts, and writes it as YAML for a finding.

use indexmap::{IndexMap, IndexSet};

use crate::k8s::Name;
use crate::kueue::{ResourceGroup, ResourceQuota};
use crate::rules::engine::report::yaml_string;

/// Past this many quotas an example would bury the findings around it.
const MAX_QUOTAS: usize = 96;

/// Finds the sets of groups that are connected by shared flavors, directly or through other groups. For each group, it
/// returns the index of the first group in the same set, which may be the group's own index.
pub fn connected_groups(groups: &[ResourceGroup]) -> Vec<usize> {
    // This is a union-find. Each group links to an earlier group of its set, and the first links to itself.
    fn first_of_set(links: &[usize], mut index: usize) -> usize {
        while links[index] != index {
            index = links[index];
        }
        index
    }
    let mut links: Vec<usize> = (0..groups.len()).collect();
    let mut first_listed_in = fnv::FnvHashMap::default();
    for (index, _, flavor) in crate::rules::engine::queue::flavors(groups) {
        let earlier = *first_listed_in.entry(&flavor.name).or_insert(index);
        let (a, b) = (first_of_set(&links, earlier), first_of_set(&links, index));
        links[a.max(b)] = a.min(b);
    }
    (0..groups.len()).map(|index| first_of_set(&links, index)).collect()
}

/// Returns the groups of the set that starts at the index `first`. `connected` comes from [`connected_groups`].
pub fn members<'a>(
    groups: &'a [ResourceGroup],
    connected: &[usize],
    first: usize,
) -> impl Iterator<Item = &'a ResourceGroup> {
    groups.iter().zip(connected).filter(move |(_, set)| **set == first).map(|(group, _)| group)
}

/// Returns the lines of one item of `resourceGroups` that merges all of `groups`. Borrowing and lending limits are kept
/// only `in_cohort`, since Kueue refuses them elsewhere.
pub fn yaml<'a>(groups: impl Iterator<Item = &'a ResourceGroup>, in_cohort: bool) -> Vec<String> {
    let mut resources: IndexSet<&str> = IndexSet::new();
    let mut flavors: IndexMap<&Name, Vec<&ResourceQuota>> = IndexMap::new();
    for group in groups {
        resources.extend(group.covered_resources.iter().map(Name::as_str));
        group.flavors.iter().for_each(|flavor| flavors.entry(&flavor.name).or_default().extend(&flavor.resources));
    }
    let shown = MAX_QUOTAS / resources.len().max(1);
    let covered = Vec::from_iter(resources.iter().map(|resource| yaml_string(resource))).join(", ");
    let mut lines = vec![format!("- coveredResources: [{covered}]"), "  flavors:".to_owned()];
    for (name, quotas) in flavors.iter().take(shown) {
        lines.extend([format!("  - name: {}", yaml_string(name)), "    resources:".to_owned()]);
        for resource in &resources {
            let quota = quotas.iter().find(|quota| quota.name == *resource);
            let resource = yaml_string(resource);
            lines.push(match quota {
                Some(quota) => {
                    let amounts = quota.amounts().filter(|(field, _)| in_cohort || *field == "nominalQuota");
                    let amounts: String = amounts.map(|(field, amount)| format!(", {field}: {amount}")).collect();
                    format!("    - {{name: {resource}{amounts}}}")
                }
                None => format!("    - {{name: {resource}, nominalQuota: 0}}  # choose an amount"),
            });
        }
    }
    if flavors.len() > shown {
        lines.push(format!("  # and {} more flavors in the same way", flavors.len() - shown));
    }
    lines
}
