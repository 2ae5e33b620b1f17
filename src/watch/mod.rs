//! The live cluster: reading it once, and following it into a cache.
//!
//! ```text
//! API server --list, watch--> one Reflector for each kind --> Cache --immutable snapshots--> reviews, audit
//!      ^                                                                                        |
//!      +----------------------- get, for objects that may be stale in the cache ----------------+
//! ```

pub mod api;
mod backoff;
mod cache;
mod expectations;
#[cfg(test)]
pub mod mock;
mod reflector;
mod store;
#[cfg(test)]
mod tests;

pub use self::api::ApiClient;
pub use self::backoff::Backoff;
pub use self::cache::Cache;
pub use self::reflector::Reflector;
pub use self::store::Store;
