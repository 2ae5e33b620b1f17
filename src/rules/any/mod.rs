//! Rules that apply to objects of any kind.

pub mod invalid_annotation;
pub mod invalid_object;
