//! The resources of a pod's containers, and what they add up to.

use serde::Deserialize;

use crate::k8s::{Bounds, Map, Name, Quantity, keep_first, merged};

pub type Amounts = Map<Quantity>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

impl Resources {
    /// The request for `resource`. As in Kubernetes, a limit stands in for a missing request.
    pub fn request(&self, resource: &str) -> Option<Quantity> {
        self.requests.get(resource).or(self.limits.get(resource)).copied()
    }

    pub fn limit(&self, resource: &str) -> Option<Quantity> {
        self.limits.get(resource).or(self.requests.get(resource)).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> + Clone {
        self.requests.keys().chain(self.limits.keys())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: Name,
    pub resources: Resources,
    /// It is an init container that keeps running beside the others.
    pub is_sidecar: bool,
}

/// Every amount that one pod names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodResources {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub pod_level: Resources,
    pub overhead: Amounts,
}

/// Which of the two stands in first for a container's missing request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fallback {
    /// The container's own limit, as when the API server creates a Pod.
    OwnLimit,
    /// The LimitRange's default request, as when Kueue counts a pod template.
    DefaultRequest,
}

impl PodResources {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    /// What the pod requests of each resource that it names, which may be zero.
    pub fn requests(&self) -> Amounts {
        self.total(Resources::request)
    }

    pub fn limits(&self) -> Amounts {
        self.total(Resources::limit)
    }

    /// Gives each container the defaults of its namespace's LimitRanges.
    pub fn add_defaults(&mut self, bounds: &Bounds, fallback: Fallback) {
        for container in self.containers.iter_mut().chain(&mut self.init_containers) {
            let Resources { requests, limits } = &mut container.resources;
            if fallback == Fallback::OwnLimit {
                *requests = merged(requests, limits, keep_first);
            }
            *requests = merged(requests, &bounds.default_request, keep_first);
            *limits = merged(limits, &bounds.default_limit, keep_first);
        }
    }

    /// The resources that the pod names anywhere, in order.
    fn names(&self) -> Vec<&Name> {
        let names = self.all_containers().flat_map(|container| container.resources.names());
        let mut names: Vec<&Name> = names.chain(self.pod_level.names()).chain(self.overhead.keys()).collect();
        names.sort();
        names.dedup();
        // A real pod names a handful of resources. This limit, far above what any queue covers, bounds the work on a
        // pod that names thousands.
        names.truncate(1024);
        names
    }

    /// The most of each resource that the pod needs at any time, where `amount` picks requests or limits.
    ///
    /// An init container runs beside the sidecars that started before it, and the main containers run beside all the
    /// sidecars. A pod-level amount replaces what the containers add up to, and the overhead comes on top.
    fn total(&self, amount: fn(&Resources, &str) -> Option<Quantity>) -> Amounts {
        let names = self.names();
        // For each resource: what the containers that keep running add up to so far, and the most needed at any time.
        let mut needs = vec![(Quantity::ZERO, Quantity::ZERO); names.len()];
        let init = self.init_containers.iter().map(|container| (&container.resources, container.is_sidecar));
        for (resources, keeps_running) in init.chain(self.containers.iter().map(|main| (&main.resources, true))) {
            let only_limited = resources.limits.keys().filter(|name| resources.requests.get(name).is_none());
            for name in resources.requests.keys().chain(only_limited) {
                let Ok(index) = names.binary_search(&name) else { continue };
                let (running, most) = &mut needs[index];
                let with_this_one = *running + amount(resources, name).unwrap_or_default();
                *most = with_this_one.max(*most);
                if keeps_running {
                    *running = with_this_one;
                }
            }
        }
        let totals = names.into_iter().zip(needs).map(|(name, (_, containers))| {
            let pod = amount(&self.pod_level, name).unwrap_or(containers);
            (name.clone(), pod + self.overhead.get(name).copied().unwrap_or_default())
        });
        totals.collect()
    }
}

/// Splits `amounts` into those above zero, and the names of the others.
pub fn split_zeros(amounts: Amounts) -> (Amounts, Vec<Name>) {
    let zeros = amounts.iter().filter(|(_, amount)| !amount.is_positive());
    let zeros: Vec<Name> = zeros.map(|(name, _)| name.clone()).collect();
    if zeros.is_empty() {
        return (amounts, zeros);
    }
    let positive = amounts.iter().filter(|(_, amount)| amount.is_positive());
    (positive.map(|(name, amount)| (name.clone(), *amount)).collect(), zeros)
}
