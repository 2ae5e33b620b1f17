//! Labels, and the small sorted map that holds them.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Name, Operator, Requirement};

/// A small map in key order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Map<V>(Vec<(Name, V)>);

/// Labels, or a `nodeSelector`.
pub type Labels = Map<Name>;

impl<V> Map<V> {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn get(&self, key: &str) -> Option<&V> {
        // Real maps have few entries, and for those a scan for an equal key is faster than a binary search.
        let index = match self.0.len() {
            0..=16 => self.0.iter().position(|(name, _)| name == key),
            _ => self.0.binary_search_by(|(name, _)| name.as_str().cmp(key)).ok(),
        };
        self.0.get(index?).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &V)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Name> + Clone {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Labels {
    pub fn value(&self, key: &str) -> Option<&str> {
        self.get(key).map(Name::as_str)
    }

    /// Whether every one of these labels is among `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.iter().all(|(key, value)| other.get(key) == Some(value))
    }

    /// Swaps each long key for the copy in `shared`, so that thousands of Nodes hold it once.
    pub fn share_keys(&mut self, shared: &mut imbl::HashMap<Name, Name>) {
        /// Without a limit, keys that are unique to one node would pile up for ever.
        const MAX_SHARED_KEYS: usize = 4096;
        for (key, _) in self.0.iter_mut().filter(|(key, _)| key.is_heap_allocated()) {
            if let Some(copy) = shared.get(key) {
                *key = copy.clone();
            } else if shared.len() < MAX_SHARED_KEYS {
                shared.insert(key.clone(), key.clone());
            }
        }
    }

    /// These labels as a selector: one `In` requirement for each.
    pub fn requirements(&self) -> Vec<Requirement> {
        self.iter().map(|(key, value)| Requirement::new(key.clone(), Operator::In, [value.clone()])).collect()
    }
}

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Into<Name>, V> FromIterator<(K, V)> for Map<V> {
    /// The first value given for a key is the one kept.
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<(Name, V)> = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        entries.shrink_to_fit();
        Self(entries)
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        f.write_str(&pairs.join(", "))
    }
}

impl<'de, V: Deserialize<'de> + Default> Deserialize<'de> for Map<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<V>(Vec<(Name, V)>);

        impl<'de, V: Deserialize<'de> + Default> Visitor<'de> for Entries<V> {
            type Value = Map<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_unit<E>(self) -> Result<Map<V>, E> {
                Ok(Map::default())
            }

            fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Map<V>, A::Error> {
                while let Some((key, value)) = map.next_entry::<Name, Option<V>>()? {
                    self.0.push((key, value.unwrap_or_default()));
                }
                Ok(self.0.into_iter().collect())
            }
        }

        deserializer.deserialize_any(Entries(Vec::new()))
    }
}
