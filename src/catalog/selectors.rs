//! The families that a MachineFamily's `nodeSelector` gives to nodes.

use super::{Catalog, Family, Machine};
use crate::k8s::Labels;

impl Catalog {
    /// The families that have a selector, in the order in which they claim a node: the selector with the most labels
    /// first, and then by name.
    pub fn families_with_selectors(&self) -> impl Iterator<Item = &Family> + Clone {
        self.with_selectors.iter().map(|index| &self.families[*index])
    }

    /// The family of a node with these labels, if any selector matches them.
    pub fn family_selecting(&self, labels: &Labels) -> Option<&Family> {
        self.families_with_selectors().find(|family| family.selector.is_subset(labels))
    }

    /// The families that claim a node before `family` does, or all of them if that is None.
    pub fn families_selecting_before<'a>(&'a self, family: Option<&'a Family>) -> impl Iterator<Item = &'a Family> {
        self.families_with_selectors().take_while(move |other| family.is_none_or(|family| family.slot != other.slot))
    }

    /// Those of a node's labels that some selector asks for. Nodes that agree in these are of one family.
    pub fn selected_labels(&self, labels: &Labels) -> Labels {
        let asked = self.families_with_selectors().flat_map(|family| family.selector.iter());
        let carried = asked.filter(|(key, value)| labels.get(key) == Some(value));
        carried.map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

impl Family {
    /// A machine of this family whose type is not known.
    pub fn any_size(&self) -> Machine<'_> {
        Machine { family: self, size: None, slot: self.slot }
    }
}
