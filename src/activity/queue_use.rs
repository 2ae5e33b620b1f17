//! What a ClusterQueue's status says of its use. A tenant can read this without being able to list other namespaces.

use serde::Deserialize;

use crate::k8s::{Name, ParseError, Quantity, from_json, or_default};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueUse {
    #[serde(deserialize_with = "or_default")]
    flavors_reservation: Vec<FlavorUse>,
    pub pending_workloads: u32,
    pub reserving_workloads: u32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct FlavorUse {
    name: Name,
    #[serde(deserialize_with = "or_default")]
    resources: Vec<ResourceUse>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ResourceUse {
    name: Name,
    total: Quantity,
}

impl QueueUse {
    /// Reads the status of a ClusterQueue. Returns None if it has none, as in a manifest.
    pub fn parse(json: &str) -> Result<Option<Self>, ParseError> {
        #[derive(Deserialize)]
        struct Document {
            status: Option<QueueUse>,
        }
        Ok(from_json::<Document>(json)?.status)
    }

    /// Each amount that the queue's Workloads hold, as a flavor, a resource and a quantity.
    pub fn reserved(&self) -> impl Iterator<Item = (&Name, &Name, Quantity)> {
        let flavors = self.flavors_reservation.iter();
        flavors
            .flat_map(|flavor| flavor.resources.iter().map(|resource| (&flavor.name, &resource.name, resource.total)))
    }
}
