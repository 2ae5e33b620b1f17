//! Whether an object that a snapshot lacks is missing, or only unknown.

use super::{Key, Kind, Snapshot};

/// What came of asking a cluster for the objects of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The snapshot has them all. There are none if the kind is not installed.
    Listed,
    /// The cluster refused, or could not answer.
    Unreadable,
}

impl Snapshot {
    /// Whether the snapshot has all the objects of `kind`, so that one which it lacks does not exist.
    ///
    /// That is so if a cluster has listed them. Files alone may be a small part of a cluster, so they tell of a kind
    /// only if they hold an object of it. A queue's flavors and admission checks, and a flavor's Topology, are the
    /// exception: they are kept together, and one that is missing stops the whole queue.
    pub fn knows(&self, kind: Kind) -> bool {
        let holds = |kind| self.of_kind(kind).next().is_some();
        match (kind, self.access.get(&kind)) {
            // There is only one, so having it is all there is to know, and without it nothing is known.
            (Kind::Configuration, _) => holds(kind),
            (_, Some(access)) => *access == Access::Listed,
            (Kind::ResourceFlavor | Kind::AdmissionCheck | Kind::Topology, None) => true,
            (Kind::Node | Kind::NodePool, None) => holds(Kind::Node) || holds(Kind::NodePool),
            (_, None) => holds(kind),
        }
    }

    /// Whether the object at `key` is known not to exist.
    pub fn is_missing(&self, key: &Key) -> bool {
        self.get(key).is_none() && self.knows(key.kind)
    }

    /// Whether a cluster was asked for the objects of `kind`, and did not give them.
    pub fn is_unreadable(&self, kind: Kind) -> bool {
        self.access.get(&kind) == Some(&Access::Unreadable)
    }

    /// Records what came of asking a cluster for `kind`. Returns false if that was known already.
    pub fn set_access(&mut self, kind: Kind, access: Access) -> bool {
        self.access.insert(kind, access) != Some(access)
    }
}
