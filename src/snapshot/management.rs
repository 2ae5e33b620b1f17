//! Whether Kueue's settings let it manage a workload at all.

use super::Snapshot;
use crate::kueue::QUEUE_LABEL;
use crate::workload::{Role, Workload};

/// Why Kueue makes no Workload for a job, whichever queue it names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unmanaged {
    /// The integration for its kind is not among `integrations.frameworks`, so Kueue never sees it.
    IntegrationOff,
    /// `managedJobsNamespaceSelector` leaves out its namespace.
    NamespaceLeftOut,
}

impl Snapshot {
    /// Why Kueue passes over `workload`, if it does.
    ///
    /// Without Kueue's Configuration, every integration is taken to be on, since installations differ in which are, and
    /// the namespaces are taken to be Kueue's default ones.
    pub fn unmanaged(&self, workload: &Workload) -> Option<Unmanaged> {
        if workload.kind.role == Role::Workload {
            None
        } else if !self.has_integration_for(workload) {
            Some(Unmanaged::IntegrationOff)
        } else {
            self.leaves_out_namespace_of(workload).then_some(Unmanaged::NamespaceLeftOut)
        }
    }

    /// Whether Kueue would hold `workload` back even if it named no queue.
    pub fn manages_without_queue_name(&self, workload: &Workload) -> bool {
        self.kueue_configuration().is_some_and(|configuration| configuration.manage_jobs_without_queue_name)
            && workload.kind.role != Role::Workload
            && self.unmanaged(workload).is_none()
            && self.selects_namespace(&workload.namespace) == Some(true)
    }

    fn has_integration_for(&self, workload: &Workload) -> bool {
        let (Some(configuration), kind) = (self.kueue_configuration(), workload.kind) else { return true };
        // Without an integration for their owner, Pods are queued one by one if they name a queue themselves. A
        // Deployment's Pods also fall into the default queue like any others.
        let pods_find_queue = match kind.queue_label_reaches_template {
            true => workload.labels.get(QUEUE_LABEL).is_some() || workload.queue.is_none(),
            false => !workload.pod_sets.is_empty() && workload.pod_sets.iter().all(|pod_set| pod_set.names_queue),
        };
        configuration.has_integration(&kind.integration())
            || configuration.has_external_integration(kind.group, kind.name)
            || (pods_find_queue && configuration.has_integration("pod"))
    }

    fn leaves_out_namespace_of(&self, workload: &Workload) -> bool {
        // Until v0.19 this gate could be turned off, and then a job that named a queue was managed in any namespace.
        let is_always_respected = self
            .kueue_configuration()
            .is_none_or(|configuration| configuration.has_feature("ManagedJobsNamespaceSelectorAlwaysRespected", true));
        (is_always_respected || workload.queue.is_none() || workload.kind.kueue_decides_if_managed)
            && self.selects_namespace(&workload.namespace) == Some(false)
    }

    /// Whether `managedJobsNamespaceSelector` selects a namespace. None if that rests on labels that are not known.
    fn selects_namespace(&self, namespace: &str) -> Option<bool> {
        let configuration = self.kueue_configuration();
        let Some(selector) = configuration.and_then(|known| known.managed_jobs_namespace_selector.as_ref()) else {
            let own = configuration.and_then(|known| known.namespace.as_ref());
            return Some(
                namespace != "kube-system" && namespace != own.unwrap_or(&self.settings.kueue_config.namespace),
            );
        };
        let labels = self.namespace_labels(namespace);
        let is_known = self.namespace(namespace).is_some() || selector.keys().all(|key| labels.get(key).is_some());
        is_known.then(|| selector.matches(&labels))
    }
}
