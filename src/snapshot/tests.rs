//! What the snapshot works out about flavors.
