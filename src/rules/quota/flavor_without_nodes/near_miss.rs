//! Tells a slip in a node label from the name of another node group.
//!
//! Sibling groups are often one character apart, as `pool-a` and `pool-b` or `cpupool` and `gpupool` are, and either
//! may be at zero. So the test is much stricter than the one that finds the nearest name for a message.

use crate::catalog::{Catalog, describes_machine, pins_machine};
use crate::k8s::Name;
use crate::snapshot::{NodePool, Snapshot, is_kubernetes_label, is_managed_label};

/// The most keys, and the most values of one key, that are compared. Only a label that is unique to each Node has more.
const MAX_COMPARED: usize = 512;

/// The label of a Node or a NodePool that `key` and `value` were probably meant to be.
pub fn of_label<'a>(
    key: &'a Name,
    value: &'a Name,
    cluster: &'a Snapshot,
    pools: &[&'a NodePool],
) -> Option<(&'a Name, &'a Name)> {
    let of_pools = || pools.iter().flat_map(|pool| pool.named_labels());
    let values_of = |key: &'a Name| {
        let named = of_pools().filter(move |(other, _)| *other == key).map(|(_, value)| value);
        cluster.node_labels().values(key).take(MAX_COMPARED).chain(named)
    };
    if values_of(key).next().is_some() {
        let is_meant = |other: &&Name| *other != value && is_slip(value, other);
        return values_of(key)
            .find(is_meant)
            .filter(|_| !names_real_machine(key, value, cluster.catalog()))
            .map(|near| (key, near));
    }

    // A platform's own key is spelt right even while no node has it, but it may be another platform's.
    let is_well_known = describes_machine(key) || is_managed_label(key) || is_kubernetes_label(key);
    let keys = cluster.node_labels().keys().take(MAX_COMPARED).chain(of_pools().map(|(key, _)| key));
    keys.filter(|other| is_slip(key, other) || without_domain(key) == without_domain(other)).find_map(|other| {
        let has_value = cluster.node_labels().has(other, value) || values_of(other).any(|one| one == value);
        let is_other_group = is_well_known && !is_slip(key, other) && !describes_machine(key);
        (has_value && !is_other_group).then_some((other, value))
    })
}

fn without_domain(key: &str) -> &str {
    key.rsplit_once('/').map_or(key, |(_, name)| name)
}

/// Whether the label names a type or a family just as the catalog does.
fn names_real_machine(key: &str, value: &str, catalog: &Catalog) -> bool {
    pins_machine(key)
        && (catalog.listed_type(value).is_some_and(|(_, size)| size.name == value)
            || catalog.families_named(value).any(|family| family.name == value))
}

/// Whether `written` differs from `real` only in letter case and punctuation, or by a typing error in one word.
fn is_slip(written: &str, real: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    if written.len().abs_diff(real.len()) > 4 {
        return false;
    }
    let (written, real) = (words(written), words(real));
    let mut differing = std::iter::zip(&written, &real).filter(|(a, b)| a != b);
    written.concat() == real.concat()
        || (written.len() == real.len()
            && differing.next().is_some_and(|(a, b)| is_typing_error(a, b))
            && differing.next().is_none())
}

fn is_typing_error(written: &str, real: &str) -> bool {
    let digits = |word: &str| String::from_iter(word.matches(char::is_numeric));
    let any_processor = |word: &str| word.replace("gpu", "cpu").replace("tpu", "cpu");
    let but_last = |word: &str| String::from_iter(word.chars().rev().skip(1));
    // A sibling differs in a number, in its first letter (`xlarge`), in its last (`poolb`) or in its processor.
    let may_be_sibling = digits(written) != digits(real)
        || written.chars().next() != real.chars().next()
        || but_last(written) == but_last(real)
        || any_processor(written) == any_processor(real);
    // A word with few letters, such as `a100` or `d4sv5`, is a model's name, of which there are many alike.
    let letters = |word: &str| word.split(char::is_numeric).map(str::len).max().unwrap_or_default();
    letters(written).max(letters(real)) >= 4 && strsim::osa_distance(written, real) == 1 && !may_be_sibling
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_a_sibling() {
        let slips = "bacth batch, Batch batch, on_demand on-demand, ondemand on-demand, workers worker, sopt spot, \
                     gpu-trainig gpu-training, example.com/teir example.com/tier, nodePool node-pool";
        let siblings = "pool-a pool-b, pool1 pool2, poola poolb, gpupool cpupool, nodegpu nodecpu, a100 h100, \
                        us-east-1a us-east-1b, east west, xlarge large, nvidia-l4 nvidia-t4, a100 a10, c6i c6a, \
                        d4sv5 d4asv5, batch-spot batch, highmem highcpu, a100-40gb a100-80gb";
        for (pairs, expected) in [(slips, true), (siblings, false)] {
            for (written, real) in pairs.split(", ").map(|pair| pair.split_once(' ').unwrap()) {
                assert_eq!(is_slip(written, real), expected, "{written} for {real}");
            }
        }
    }
}
