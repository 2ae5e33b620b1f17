//! The writes that this replica has let through and its watches have not yet delivered.

use std::collections::HashMap;

use tokio::time::{Duration, Instant};

use crate::snapshot::Key;

/// An admitted write may never be stored, so it is awaited only this long. That is longer than a reflector takes to
/// notice a newly installed CRD.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Writes past this many are not recorded. So many are pending only when the watches are not working, and then every
/// object that a review refers to is read from the API server anyway.
const MAX_PENDING: usize = 1024;

struct PendingWrite {
    /// The resource version that the write replaces, which is 0 for a new object.
    replaces: u64,
    expires: Instant,
}

/// The latest pending write of each object.
#[derive(Default)]
pub struct Expectations(HashMap<Key, PendingWrite>);

impl Expectations {
    /// Records an admitted write that replaces `replaced_version`, which is empty for a new object.
    pub fn expect(&mut self, key: Key, replaced_version: &str, now: Instant) {
        if self.0.len() >= MAX_PENDING {
            self.forget_expired(now);
        }
        if self.0.len() < MAX_PENDING {
            self.0
                .insert(key, PendingWrite { replaces: replaced_version.parse().unwrap_or(0), expires: now + TIMEOUT });
        }
    }

    /// Records an event from a watch. An event that is no later than the replaced version, such as a status update that
    /// was already on its way, is not the awaited write.
    pub fn delivered(&mut self, key: &Key, version: &str) {
        let Ok(version) = version.parse::<u64>() else { return };
        if self.0.get(key).is_some_and(|write| version > write.replaces) {
            self.0.remove(key);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the objects whose writes are still awaited at `now`.
    pub fn pending(&mut self, now: Instant) -> impl Iterator<Item = &Key> {
        self.forget_expired(now);
        self.0.keys()
    }

    fn forget_expired(&mut self, now: Instant) {
        self.0.retain(|_, write| write.expires > now);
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
    fn a_second_write_is_not_ended_by_the_delivery_of_the_first() {
        let (mut written, now) = (Expectations::default(), Instant::now());
        written.expect(key(), "", now);
        written.expect(key(), "5", now);
        written.delivered(&key(), "5");
        assert_eq!(written.pending(now).count(), 1);
    }

    #[test]
    fn writes_past_the_limit_are_recorded_only_once_earlier_ones_expire() {
        let (mut written, now) = (Expectations::default(), Instant::now());
        for number in 0..=MAX_PENDING {
            written.expect(Key::new(Kind::Cohort, None, &number.to_string()), "", now);
        }
        assert_eq!(written.pending(now).count(), MAX_PENDING);
        written.expect(key(), "", now + TIMEOUT);
        assert_eq!(Vec::from_iter(written.pending(now + TIMEOUT)), [&key()]);
    }

    #[test]
    fn a_write_that_is_never_stored_is_forgotten() {
        let (mut written, now) = (Expectations::default(), Instant::now());
        written.expect(key(), "", now);
        assert_eq!(written.pending(now + TIMEOUT).count(), 0);
    }
}
