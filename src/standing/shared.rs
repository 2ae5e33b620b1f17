//! Values of which thousands of objects hold one copy.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// A value from a [`Pool`]. A pool has each value once, so two are compared by their addresses.
#[derive(Debug)]
pub struct Shared<T>(Arc<T>);

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Shared<T> {}

impl<T> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

#[derive(Debug, Default)]
pub struct Pool<T> {
    values: BTreeSet<Arc<T>>,
    /// How many values were in use when the rest were last dropped.
    in_use: usize,
}

impl<T: Ord> Pool<T> {
    pub fn share(&mut self, value: T) -> Shared<T> {
        if let Some(known) = self.values.get(&value) {
            return Shared(known.clone());
        }
        // Dropping the unused values each time that the pool has doubled costs a constant for each new value.
        if self.values.len() > 2 * self.in_use {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.in_use = self.values.len();
        }
        let value = Arc::new(value);
        self.values.insert(value.clone());
        Shared(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_keeps_what_is_in_use_and_does_not_grow_with_the_rest() {
        let mut pool = Pool::default();
        let held = pool.share(0);
        (1..1000).for_each(|passing| drop(pool.share(passing)));
        assert_eq!(pool.share(0), held);
        assert!(pool.values.len() <= 3, "{:?}", pool.values);
    }
}
