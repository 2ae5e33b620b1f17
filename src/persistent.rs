//! Editing the persistent maps and sets in which the indexes of a cluster are kept.

use imbl::{OrdMap, OrdSet};

/// Changes the value at `key`. An empty value is not kept, so a map does not show what it once held.
pub fn edit<K: Ord + Clone, V: Clone + Default + PartialEq>(
    map: &mut OrdMap<K, V>,
    key: &K,
    change: impl FnOnce(&mut V),
) {
    let value = map.entry(key.clone()).or_default();
    change(value);
    if *value == V::default() {
        map.remove(key);
    }
}

/// Counts `key` once more if it is `present`, and otherwise once less.
pub fn tally<K: Ord + Clone>(counts: &mut OrdMap<K, u32>, key: &K, present: bool) {
    edit(counts, key, |count| *count = count.saturating_add_signed(if present { 1 } else { -1 }));
}

/// Makes `member` one of `members` if it is `present`, and otherwise removes it.
pub fn toggle<T: Ord + Clone>(members: &mut OrdSet<T>, member: &T, present: bool) {
    if present {
        members.insert(member.clone());
    } else {
        members.remove(member);
    }
}
