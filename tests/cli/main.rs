//! The commands, run as a user runs them. None of these tests needs a cluster.

mod catalog;
mod check;
mod diff;
mod explain;
mod gpus;
mod harness;
mod mutate;
mod plan;
mod report;
mod saved_files;
