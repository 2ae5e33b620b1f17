//! Resource groups as Kueue would take them: those that share a flavor made into one, and written as YAML.

use indexmap::{IndexMap, IndexSet};

use crate::k8s::Name;
use crate::kueue::{ResourceGroup, ResourceQuota};

/// Past this many quotas an example would bury the findings around it.
const MAX_QUOTAS: usize = 96;

/// For each group, the first of the groups to which shared flavors tie it, which may be itself.
pub fn connected_groups(groups: &[ResourceGroup]) -> Vec<usize> {
    fn top(connected_groups: &[usize], mut index: usize) -> usize {
        while connected_groups[index] != index {
            index = connected_groups[index];
        }
        index
    }
    let mut connected_groups: Vec<usize> = (0..groups.len()).collect();
    let mut homes = fnv::FnvHashMap::default();
    for (index, _, flavor) in crate::rules::engine::queue::flavors(groups) {
        let (a, b) =
            (top(&connected_groups, *homes.entry(&flavor.name).or_insert(index)), top(&connected_groups, index));
        connected_groups[a.max(b)] = a.min(b);
    }
    (0..groups.len()).map(|index| top(&connected_groups, index)).collect()
}

/// One list item of `resourceGroups` that holds all of `groups`. Limits are kept only `in_cohort`, as Kueue demands.
pub fn yaml<'a>(groups: impl Iterator<Item = &'a ResourceGroup>, in_cohort: bool) -> Vec<String> {
    let mut resources: IndexSet<&str> = IndexSet::new();
    let mut flavors: IndexMap<&Name, Vec<&ResourceQuota>> = IndexMap::new();
    for group in groups {
        resources.extend(group.covered_resources.iter().map(Name::as_str));
        group.flavors.iter().for_each(|flavor| flavors.entry(&flavor.name).or_default().extend(&flavor.resources));
    }
    let shown = MAX_QUOTAS / resources.len().max(1);
    let covered = Vec::from_iter(resources.iter().copied()).join(", ");
    let mut lines = vec![format!("- coveredResources: [{covered}]"), "  flavors:".to_owned()];
    for (name, quotas) in flavors.iter().take(shown) {
        // Unquoted, a name such as 4090 would be read as a number.
        let quote = if name.parse::<f64>().is_ok() { "\"" } else { "" };
        lines.extend([format!("  - name: {quote}{name}{quote}"), "    resources:".to_owned()]);
        lines.extend(resources.iter().map(|resource| match quotas.iter().find(|quota| quota.name == *resource) {
            Some(quota) => {
                let amounts = quota.amounts().filter(|(field, _)| in_cohort || *field == "nominalQuota");
                let amounts: String = amounts.map(|(field, amount)| format!(", {field}: {amount}")).collect();
                format!("    - {{name: {resource}{amounts}}}")
            }
            None => format!("    - {{name: {resource}, nominalQuota: 0}}  # choose an amount"),
        }));
    }
    if flavors.len() > shown {
        lines.push(format!("  # and {} more flavors in the same way", flavors.len() - shown));
    }
    lines
}
