//! The five invariants, held against a model of Kueue and the scheduler that shares no code with the product.

mod invariants;
mod model;
mod world;
