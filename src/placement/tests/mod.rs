//! The invariants, held against a model of Kueue and the scheduler that shares no code with the product.

mod hardware;
mod invariants;
pub mod model;
mod provisionable;
mod provisioner_models;
mod replay;
mod world;
