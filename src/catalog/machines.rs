//! Sets of machines. A set is one bit for each slot of a catalog, so it can be used only with the catalog that made it.

use fixedbitset::FixedBitSet;

use super::{Catalog, Clouds, Family, MachineType};

/// The slot that stands for every machine that the catalog does not know.
pub(super) const UNLISTED: usize = 0;

/// A machine of a family that the catalog knows: either a listed type, or any of the family's other sizes.
#[derive(Clone, Copy, Debug)]
pub struct Machine<'a> {
    pub family: &'a Family,
    /// The listed type. None stands for every size that is not listed, such as a GKE custom shape or a new size.
    pub size: Option<&'a MachineType>,
    pub(super) slot: usize,
}

/// A set of machines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machines(pub(super) FixedBitSet);

impl Machines {
    pub fn none(catalog: &Catalog) -> Self {
        Self(FixedBitSet::with_capacity(catalog.slots))
    }

    /// Every machine, including those that the catalog does not know.
    pub fn all(catalog: &Catalog) -> Self {
        let mut all = Self::none(catalog);
        all.0.insert_range(..);
        all
    }

    /// Every size, listed or not, of the families that pass `keep`. No microarchitecture is among them.
    pub fn of_families(catalog: &Catalog, keep: impl Fn(&Family) -> bool) -> Self {
        let mut machines = Self::none(catalog);
        catalog.families().iter().filter(|family| keep(family)).for_each(|family| machines.insert_family(family));
        machines
    }

    /// Adds a machine; `None` is one that the catalog does not know.
    pub fn insert(&mut self, machine: Option<Machine<'_>>) {
        self.0.insert(machine.map_or(UNLISTED, |machine| machine.slot));
    }

    pub fn insert_family(&mut self, family: &Family) {
        self.0.insert_range(family.slots());
    }

    pub fn add(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    pub fn retain(&mut self, other: &Self) {
        self.0.intersect_with(&other.0);
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    /// Takes out the machines that the catalog does not know.
    pub fn remove_unlisted(&mut self) {
        self.0.remove(UNLISTED);
    }

    /// The machines that are in both this set and `other`.
    pub fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.retain(other);
        both
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn contains(&self, machine: Machine<'_>) -> bool {
        self.0.contains(machine.slot)
    }

    /// Whether this set holds any size of `family`.
    pub fn has_family(&self, family: &Family) -> bool {
        self.0.contains_any_in_range(family.slots())
    }

    /// Whether this set holds machines that the catalog does not know.
    pub fn has_unlisted(&self) -> bool {
        self.0.contains(UNLISTED)
    }

    /// The machines in this set whose family the catalog knows, family by family.
    pub fn iter<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = Machine<'a>> {
        self.0.ones().filter_map(|slot| catalog.at(slot))
    }

    /// The families of which this set holds any size.
    pub fn families<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a Family> {
        let first_from = |slot| Some(catalog.at(self.next_slot(slot)?)?.family);
        std::iter::successors(first_from(UNLISTED + 1), move |family| first_from(family.slots().end))
    }

    /// The first slot in this set from `start` on. The bits are searched a word at a time, which lets
    /// [`Self::families`] step over the rest of a family.
    fn next_slot(&self, start: usize) -> Option<usize> {
        const BITS: usize = usize::BITS as usize;
        let (first, rest) = self.0.as_slice().get(start / BITS..)?.split_first()?;
        let blocks = std::iter::once(first & (usize::MAX << (start % BITS))).chain(rest.iter().copied());
        let (index, block) = (start / BITS..).zip(blocks).find(|(_, block)| *block != 0)?;
        Some(index * BITS + block.trailing_zeros() as usize)
    }

    /// The listed types of `family` that are in this set.
    pub fn types_of<'a>(&'a self, family: &'a Family) -> impl Iterator<Item = &'a MachineType> {
        family.slotted_types().filter(|(slot, _)| self.0.contains(*slot)).map(|(_, size)| size)
    }

    pub fn clouds(&self, catalog: &Catalog) -> Clouds {
        self.families(catalog).map(|family| family.cloud).collect()
    }

    /// The shared-core types that this set leaves out although it holds other sizes of their family.
    pub fn missing_shared_cores<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = Machine<'a>> {
        let shared = catalog.shared_core_slots.iter().filter_map(|slot| catalog.at(*slot));
        shared.filter(|machine| !self.contains(*machine) && self.has_family(machine.family))
    }
}
