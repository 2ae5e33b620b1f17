//! Kubernetes' own building blocks: names, labels, selectors, taints, quantities and metadata.

mod classes;
mod condition;
mod field_path;
mod json;
mod labels;
mod limit_range;
mod metadata;
mod name;
mod quantity;
mod selector;
mod selector_faults;
mod taint;

pub use classes::{DeviceClass, DeviceRequest, PriorityClass, ResourceClaimTemplate, RuntimeClass};
pub use condition::Condition;
pub use field_path::{FieldPath, Segment};
pub use json::{ParseError, from_json, or_default};
pub use labels::{Labels, Map};
pub use limit_range::{Bounds, LimitRange, Limits, keep_first, merged};
pub use metadata::{Metadata, annotation, annotation_path, ignore_lines, items, our_annotations, read_annotations};
pub use name::{Name, is_label_key, is_label_value, is_object_name};
pub use quantity::{Quantity, RunningTotal};
pub use selector::{Operator, Requirement, Selector, Term};
pub use selector_faults::selector_faults;
pub use taint::{Taint, Toleration};
