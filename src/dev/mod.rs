//! What only tests, generators and fuzzers use. None of it is in the released binary.

pub mod builders;
#[cfg(test)]
mod command_reference;
pub mod fuzz;
#[cfg(test)]
mod registration;
#[cfg(test)]
pub mod testing;
