//! A pod set's baselines in words, and why a flavor falls short of them. The rules and `explain` share this wording.

use super::{Candidate, PodSetPlacement};
use crate::catalog::{BaselineMatch, Catalog};

impl PodSetPlacement<'_> {
    /// The baselines that apply, in words that follow "the". None if none does.
    pub fn describe_baselines(&self) -> Option<String> {
        let cpu = self.baseline.filter.as_ref().map(|_| self.baseline.describe());
        let gpu = self.gpu_baseline.filter.map(|_| self.gpu_baseline.describe());
        cpu.into_iter().chain(gpu).reduce(|cpu, gpu| format!("{cpu} and the {gpu}"))
    }

    /// Why a flavor that is below a baseline is so.
    pub fn why_below(&self, candidate: &Candidate<'_>, catalog: &Catalog) -> Option<String> {
        match candidate.machines.gpus.known.filter(|_| candidate.gpu_match == Some(BaselineMatch::Below)) {
            Some(gpus) => Some(self.gpu_baseline.shortfall(gpus)),
            None => self.baseline.shortfall(candidate.machines.known.as_ref()?, catalog),
        }
    }
}
