//! The writes that this replica has let through and its watches have not yet delivered.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::snapshot::Key;

/// An admitted write may never be stored, so it is awaited only this long. That outlasts the search for a new CRD.
const TIMEOUT: Duration = Duration::from_secs(10);
/// More than this are outstanding only if the watches are not working, and then every reference is read live anyway.
const MAX_PENDING: usize = 1024;

struct Write {
    /// The resource version that it replaces, which is 0 for a new object.
    after: u64,
    until: Instant,
}

#[derive(Default)]
pub struct Expectations(HashMap<Key, Write>);

impl Expectations {
    pub fn expect(&mut self, key: Key, replaced_version: &str, now: Instant) {
        if self.0.len() < MAX_PENDING || self.pending(now).count() < MAX_PENDING {
            self.0.insert(key, Write { after: replaced_version.parse().unwrap_or(0), until: now + TIMEOUT });
        }
    }

    /// Notes an event from a watch. One no later than the replaced version, such as a status update that was already
    /// on its way, is not the awaited write.
    pub fn delivered(&mut self, key: &Key, version: &str) {
        if self.0.get(key).is_some_and(|write| version.parse().is_ok_and(|version: u64| version > write.after)) {
            self.0.remove(key);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pending(&mut self, now: Instant) -> impl Iterator<Item = &Key> {
        self.0.retain(|_, write| write.until > now);
        self.0.keys()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Kind;

    fn key() -> Key {
        Key { kind: Kind::ClusterQueue, namespace: None, name: "batch".into() }
    }

    #[test]
    fn a_write_is_pending_until_a_later_version_arrives() {
        let (mut written, now) = (Expectations::default(), Instant::now());
        written.expect(key(), "99", now);
        written.delivered(&key(), "99");
        assert_eq!(written.pending(now).count(), 1);
        written.delivered(&key(), "100");
        assert!(written.is_empty());
    }

    #[test]
    fn a_write_that_is_never_stored_is_forgotten() {
        let (mut written, now) = (Expectations::default(), Instant::now());
        written.expect(key(), "", now);
        assert_eq!(written.pending(now + TIMEOUT).count(), 0);
    }
}
