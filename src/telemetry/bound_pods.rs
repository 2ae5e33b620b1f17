//! The gauges of where the pods of queued workloads are bound. They are replaced as a whole, so a scrape never sees a
//! part of them, and a queue that has no pods any more leaves no series behind.

use std::fmt;

use arc_swap::ArcSwap;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use crate::k8s::Name;

/// The pods of one ClusterQueue that have one standing.
#[derive(Debug)]
pub struct BoundPods {
    pub queue: Name,
    pub standing: &'static str,
    pub pods: u64,
    pub cpu_cores: f64,
}

#[derive(Debug, Default)]
pub struct BoundPodGauges(ArcSwap<Vec<BoundPods>>);

impl BoundPodGauges {
    pub fn replace(&self, series: Vec<BoundPods>) {
        self.0.store(series.into());
    }
}

impl Collector for BoundPodGauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let series = self.0.load();
        if series.is_empty() {
            return Ok(());
        }
        let mut encode = |name, help, value: fn(&BoundPods) -> f64| {
            let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            series.iter().try_for_each(|one| {
                let labels = [("queue", one.queue.as_str()), ("standing", one.standing)];
                gauge.encode_family(&labels)?.encode_gauge(&value(one))
            })
        };
        encode("bound_pods", "Pods of queued workloads, by how their Nodes stand against their baselines.", |one| {
            one.pods as f64
        })?;
        encode("bound_cpu_cores", "The cpu that those pods request.", |one| one.cpu_cores)
    }
}
