//! The live cluster: reading it once, and following it into a cache.
//!
//! ```text
//! API server --list, watch--> Follower, one a kind --> Cache --immutable snapshots--> reviews, audit
//!      ^                                                                                |
//!      +------------------- get, for what the cache may have wrong ---------------------+
//! ```

pub mod api;
mod cache;
mod expectations;
mod reflector;

pub use self::{
    api::{ApiClient, Resource},
    cache::Cache,
    reflector::Reflector,
};
