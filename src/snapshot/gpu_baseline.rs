//! The GPU baselines that apply to a queue or a pod set, each with the object that set it. A GPU must meet them all.

use super::{Key, Kind, Snapshot};
use crate::catalog::{Gpu, GpuBaseline, GpuFilter, Gpus, InvalidValue};
use crate::finding::ObjectRef;
use crate::k8s::{Labels, annotation};
use crate::kueue::ClusterQueue;
use crate::text::listed;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EffectiveGpuBaseline {
    pub sources: Vec<(GpuBaseline, ObjectRef)>,
    /// The GPUs that meet every baseline in `sources`, and those that fail one. None if there is no baseline.
    pub filter: Option<GpuFilter>,
    /// Baselines that are set but cannot be read, and so guard nothing.
    pub unreadable: Vec<(ObjectRef, InvalidValue)>,
}

impl EffectiveGpuBaseline {
    pub fn add(&mut self, baseline: Result<GpuBaseline, InvalidValue>, source: ObjectRef) {
        match baseline {
            Ok(baseline) => {
                let filter = baseline.filter();
                self.filter = Some(self.filter.map_or(filter, |all| all.and(filter)));
                self.sources.push((baseline, source));
            }
            Err(error) => self.unreadable.push((source, error)),
        }
    }

    pub fn add_annotated(&mut self, annotations: &Labels, source: impl Fn() -> ObjectRef) {
        if let Some(text) = annotations.value(annotation::GPU_BASELINE) {
            self.add(GpuBaseline::parse(text, annotations.value(annotation::GPU_TOLERANCE)), source());
        }
    }

    /// The baselines in words, such as `GPU baseline a100 (set by Namespace vision)`.
    pub fn describe(&self) -> String {
        let sources = self.sources.iter().map(|(baseline, source)| format!("{baseline} (set by {source})"));
        format!("GPU baseline{} {}", if self.sources.len() == 1 { "" } else { "s" }, listed(sources, "and"))
    }

    /// Why the best of `gpus` will not do, such as `l4 falls short of a100 (24 GiB of memory, under 40; ...)`.
    pub fn shortfall(&self, gpus: Gpus) -> String {
        let by_memory = |a: &&Gpu, b: &&Gpu| {
            a.memory_gib.total_cmp(&b.memory_gib).then(a.bandwidth_gb_s.total_cmp(&b.bandwidth_gb_s))
        };
        let Some(best) = gpus.models().max_by(by_memory) else {
            return match gpus {
                Gpus::NONE => "the machines have no GPU".to_owned(),
                _ => "the GPUs are shared or partitioned, and a share of a GPU never meets a GPU baseline".to_owned(),
            };
        };
        let why = self.sources.iter().find_map(|(baseline, _)| baseline.shortfall(best));
        let why = why.unwrap_or_else(|| {
            format!("is not a GPU that the pods request, since they do not ask for {}", best.vendor.resource())
        });
        match gpus.models().nth(1) {
            None => format!("{} {why}", best.name),
            Some(_) => format!("the largest GPU, {}, {why}", best.name),
        }
    }
}

impl Snapshot {
    /// The GPU baselines set by the queue's own annotation and by the FlavorPolicies that select the queue.
    pub fn queue_gpu_baseline(&self, queue: &ClusterQueue) -> EffectiveGpuBaseline {
        let mut baseline = EffectiveGpuBaseline::default();
        let source = |kind, name| Key::new(kind, None, name).reference();
        for policy in self.policies_for(queue) {
            if let Some(wanted) = &policy.spec.gpu_baseline {
                baseline.add(wanted.resolve(), source(Kind::FlavorPolicy, &policy.metadata.name));
            }
        }
        baseline.add_annotated(&queue.metadata.annotations, || source(Kind::ClusterQueue, &queue.metadata.name));
        baseline
    }
}
