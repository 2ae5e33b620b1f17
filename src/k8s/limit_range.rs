//! LimitRanges, which give containers default resources and set bounds on them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Map, Metadata, Name, Quantity, or_default};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "WrittenRange")]
pub struct LimitRange {
    pub metadata: Metadata,
    pub limits: Limits,
}

/// What one LimitRange says, or all of a namespace's together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub container: Bounds,
    /// The API server allows no defaults here.
    pub pod: Bounds,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bounds {
    r#type: Name,
    pub min: Map<Quantity>,
    pub max: Map<Quantity>,
    #[serde(rename = "default")]
    pub default_limit: Map<Quantity>,
    pub default_request: Map<Quantity>,
}

impl Limits {
    /// Both together: the narrower bounds, and the defaults of `self` where both have one.
    pub fn and(&self, other: &Self) -> Self {
        Self { container: self.container.and(&other.container), pod: self.pod.and(&other.pod) }
    }
}

impl Bounds {
    fn and(&self, other: &Self) -> Self {
        Self {
            r#type: Name::default(),
            min: merged(&self.min, &other.min, Ord::max),
            max: merged(&self.max, &other.max, Ord::min),
            default_limit: merged(&self.default_limit, &other.default_limit, keep_first),
            default_request: merged(&self.default_request, &other.default_request, keep_first),
        }
    }

    /// A container's bounds as the API server stores them. A maximum is also the default limit, and the default limit,
    /// or else the minimum, is also the default request.
    fn with_implied_defaults(self) -> Self {
        let default_limit = merged(&self.default_limit, &self.max, keep_first);
        let default_request = merged(&merged(&self.default_request, &default_limit, keep_first), &self.min, keep_first);
        Self { default_limit, default_request, ..self }
    }
}

pub fn keep_first(first: Quantity, _: Quantity) -> Quantity {
    first
}

/// The amounts of both maps. `pick` chooses where both have the resource.
pub fn merged(
    first: &Map<Quantity>,
    second: &Map<Quantity>,
    pick: fn(Quantity, Quantity) -> Quantity,
) -> Map<Quantity> {
    let mut all: BTreeMap<&Name, Quantity> = first.iter().map(|(name, amount)| (name, *amount)).collect();
    for (name, amount) in second.iter() {
        all.entry(name).and_modify(|kept| *kept = pick(*kept, *amount)).or_insert(*amount);
    }
    all.into_iter().map(|(name, amount)| (name.clone(), amount)).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenRange {
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
    spec: Option<WrittenSpec>,
}

#[derive(Deserialize)]
struct WrittenSpec {
    limits: Option<Vec<Bounds>>,
}

impl From<WrittenRange> for LimitRange {
    fn from(WrittenRange { metadata, spec }: WrittenRange) -> Self {
        let mut limits = Limits::default();
        for bounds in spec.and_then(|spec| spec.limits).unwrap_or_default() {
            match bounds.r#type.as_str() {
                "Container" => limits.container = limits.container.and(&bounds.with_implied_defaults()),
                "Pod" => limits.pod = limits.pod.and(&bounds),
                _ => {}
            }
        }
        Self { metadata, limits }
    }
}
