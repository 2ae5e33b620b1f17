//! Which labels the cluster's Nodes carry, so that a rule can ask without visiting the Nodes.

use imbl::OrdMap;

use crate::k8s::{Labels, Name};
use crate::persistent::{edit, tally};

/// For each key and value, the number of Nodes that have that label.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeLabels(OrdMap<Name, OrdMap<Name, u32>>);

impl NodeLabels {
    /// Replaces one Node's `old` labels with its `new` ones. The labels that stay, which are most, cost nothing.
    pub(super) fn replace(&mut self, old: &Labels, new: &Labels) {
        for (labels, others, present) in [(old, new, false), (new, old, true)] {
            for (key, value) in labels.iter().filter(|(key, value)| others.get(key) != Some(value)) {
                edit(&mut self.0, key, |values| tally(values, value, present));
            }
        }
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.0.get(key).is_some_and(|values| values.contains_key(value))
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    pub fn values(&self, key: &str) -> impl Iterator<Item = &Name> {
        self.0.get(key).into_iter().flat_map(OrdMap::keys)
    }
}
