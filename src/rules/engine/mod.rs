//! What runs the rules: the views of an object that they are given, and the severity of what they report.

pub mod label_index;
pub mod never_admitted;
pub mod queue;
pub mod report;
pub mod run;
pub mod workload;
