//! Writing each FlavorPolicy's status.
//!
//! A replica writes when its own result changes, and never in answer to another replica's write. Replicas that agree
//! make no second change, since the API server drops a patch that alters nothing. Replicas that disagree cannot
//! overwrite each other for ever.

use std::collections::HashMap;
use std::time::Duration;

use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::finding_index::FindingIndex;
use crate::crd::{FlavorPolicy, FlavorPolicyStatus};
use crate::k8s::Name;
use crate::snapshot::{Key, Kind};
use crate::telemetry::logs::LastFailure;
use crate::watch::{ApiClient, api};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Writes statuses, and remembers the last one that this replica stored for each policy.
pub struct Statuses {
    policies: Api<FlavorPolicy>,
    written: HashMap<Name, FlavorPolicyStatus>,
    failure: LastFailure,
}

impl Statuses {
    pub fn new(ApiClient(client): ApiClient) -> Self {
        Self { policies: Api::all(client), written: HashMap::new(), failure: LastFailure::default() }
    }

    /// Has a changed policy's status written again, because the policy may have been created afresh with no status.
    pub fn forget(&mut self, changed: &Key) {
        if changed.kind == Kind::FlavorPolicy {
            self.written.remove(&changed.name);
        }
    }

    /// Has every status written again.
    pub fn forget_all(&mut self) {
        self.written.clear();
    }

    /// Writes the statuses that have changed, and returns whether all of them were stored.
    pub async fn write(&mut self, index: &FindingIndex) -> bool {
        let due = index.statuses().filter(|(name, status)| self.written.get(*name) != Some(status));
        let mut complete = true;
        for (name, status) in due.collect::<Vec<_>>() {
            match self.patch(name, &status).await {
                Ok(()) => {
                    self.written.insert(name.clone(), status);
                }
                Err(error) => {
                    self.written.remove(name);
                    // Only the first failure of a round is recorded, so that a lasting fault is logged once.
                    if complete && let Some(error) = self.failure.record(&error) {
                        tracing::warn!(policy = name.as_str(), error, "cannot write a policy's status; retrying");
                    }
                    complete = false;
                }
            }
        }
        if complete {
            self.failure.clear();
        }
        complete
    }

    async fn patch(&self, name: &str, status: &FlavorPolicyStatus) -> Result<(), api::Error> {
        let params = PatchParams { field_manager: Some("flavorguard".into()), ..PatchParams::default() };
        let patch = Patch::Merge(json!({"status": status}));
        tokio::time::timeout(TIMEOUT, self.policies.patch_status(name, &params, &patch)).await??;
        Ok(())
    }
}
