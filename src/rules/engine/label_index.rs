//! Which of a group's flavors carry each label, so that no rule has to compare every pair of them.

use crate::k8s::{Labels, Name};
use crate::rules::engine::queue::ResolvedFlavor;

/// A set of a group's flavors. Bit `n` stands for the flavor at index `n` of the slice that was indexed.
pub type FlavorSet = u64;

pub struct LabelIndex<'a> {
    /// Sorted by name.
    keys: Vec<IndexedKey<'a>>,
}

struct IndexedKey<'a> {
    name: &'a Name,
    /// The flavors that have this key, with any value.
    carriers: FlavorSet,
    /// Each value with the flavors that have it, sorted by value.
    values: Vec<(&'a Name, FlavorSet)>,
}

impl<'a> LabelIndex<'a> {
    pub fn new(flavors: &[ResolvedFlavor<'a>]) -> Self {
        let mut keys: Vec<IndexedKey<'a>> = Vec::new();
        for (bit, listed) in bits().zip(flavors) {
            for (name, value) in listed.flavor.labels().iter() {
                let at = keys.binary_search_by(|key| key.name.cmp(name)).unwrap_or_else(|at| {
                    keys.insert(at, IndexedKey { name, carriers: 0, values: Vec::new() });
                    at
                });
                let key = &mut keys[at];
                key.carriers |= bit;
                match key.values.binary_search_by(|(known, _)| (*known).cmp(value)) {
                    Ok(at) => key.values[at].1 |= bit,
                    Err(at) => key.values.insert(at, (value, bit)),
                }
            }
        }
        Self { keys }
    }

    /// Returns the flavors that have `key`, and those among them that set it to `value`.
    fn find(&self, key: &Name, value: &Name) -> (FlavorSet, FlavorSet) {
        let Ok(at) = self.keys.binary_search_by(|known| known.name.cmp(key)) else { return (0, 0) };
        let IndexedKey { carriers, values, .. } = &self.keys[at];
        (*carriers, values.binary_search_by(|(known, _)| (*known).cmp(value)).map_or(0, |at| values[at].1))
    }

    /// Returns the flavors that carry every one of `labels`.
    pub fn supersets(&self, labels: &Labels) -> FlavorSet {
        labels.iter().fold(FlavorSet::MAX, |set, (key, value)| set & self.find(key, value).1)
    }

    /// Returns the flavors that have one of the keys of `labels` with a different value.
    pub fn contradicting(&self, labels: &Labels) -> FlavorSet {
        let found = labels.iter().map(|(key, value)| self.find(key, value));
        found.fold(0, |set, (carriers, agreeing)| set | (carriers & !agreeing))
    }

    /// Returns each label key with the flavors that have it.
    pub fn keys(&self) -> impl Iterator<Item = (&'a Name, FlavorSet)> {
        self.keys.iter().map(|key| (key.name, key.carriers))
    }
}

/// Returns the set that holds only the first flavor, then the set that holds only the second, and so on.
pub fn bits() -> impl Iterator<Item = FlavorSet> {
    (0..FlavorSet::BITS).map(|index| 1 << index)
}

/// Returns the set of the flavors for which `keep` is true.
pub fn set_of<'a>(flavors: &[ResolvedFlavor<'a>], keep: impl Fn(&ResolvedFlavor<'a>) -> bool) -> FlavorSet {
    bits().zip(flavors).filter(|(_, listed)| keep(listed)).fold(0, |set, (bit, _)| set | bit)
}

/// Returns each flavor in `set`, in the order of `flavors`, with the set that holds only that flavor.
pub fn members<'f, 'a>(
    mut set: FlavorSet,
    flavors: &'f [ResolvedFlavor<'a>],
) -> impl Iterator<Item = (FlavorSet, &'f ResolvedFlavor<'a>)> {
    std::iter::from_fn(move || {
        if set == 0 {
            return None;
        }
        let index = set.trailing_zeros();
        // This clears the lowest bit that is set.
        set &= set - 1;
        Some((1 << index, flavors.get(index as usize)?))
    })
}
