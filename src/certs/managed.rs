//! Self-managed certificates: the Secret, the registrations' `caBundle`, and the order in which they change.
//!
//! Every replica runs the same loop, with no leader. Each write names the resource version that it read, so of several
//! replicas that act together one wins, and the others take its result on their next round.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::*;
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::authority::Store;
use super::{Error, Identity};
use crate::telemetry::logs::LastFailure;
use crate::watch::Backoff;

const SECRET: &str = "flavorguard-tls";
const FIELD_MANAGER: &str = "flavorguard";
/// The longest pause between rounds, and so the longest that a re-created registration goes without its `caBundle`.
const POLL: Duration = Duration::from_secs(3);
const SHORTEST_RETRY: Duration = Duration::from_millis(500);
const ROUND_DEADLINE: Duration = Duration::from_secs(10);
/// API servers learn of a new `caBundle` through a watch, so a new pair is held back until they have had this long.
const SETTLE: Duration = Duration::from_secs(2);

/// Keeps the Secret and the registrations in order, and an [`Identity`] in step with them.
pub struct Managed {
    secrets: Api<Secret>,
    registrations: [(Api<DynamicObject>, &'static str); 2],
    names: Vec<String>,
    identity: Arc<Identity>,
    /// The bundle that the registrations hold, and when this replica first knew that.
    published: Option<(Vec<u8>, Instant)>,
}

impl Managed {
    pub fn new(client: Client, namespace: &str, names: Vec<String>, identity: Arc<Identity>) -> Self {
        let api = |resource| Api::all_with(client.clone(), &resource);
        let registrations = [
            (api(ApiResource::erase::<ValidatingWebhookConfiguration>(&())), "flavorguard"),
            (api(ApiResource::erase::<MutatingWebhookConfiguration>(&())), "zz-flavorguard"),
        ];
        Self { secrets: Api::namespaced(client, namespace), registrations, names, identity, published: None }
    }

    /// Runs one round after another, for ever.
    pub async fn run(mut self) {
        let mut failure = LastFailure::default();
        let mut backoff = Backoff::new(SHORTEST_RETRY, POLL);
        loop {
            let pause = match tokio::time::timeout(ROUND_DEADLINE, self.round()).await.unwrap_or(Err(Error::Timeout)) {
                Ok(()) => {
                    failure.clear();
                    backoff.reset();
                    POLL
                }
                // A conflict only means that another replica wrote first, so it is neither counted nor logged.
                Err(Error::Api(_, kube::Error::Api(status))) if status.code == 409 => backoff.next_delay(),
                Err(error) => {
                    self.identity.errors.inc();
                    if let Some(error) = failure.record(&error) {
                        tracing::warn!(error, "cannot manage certificates; retrying");
                    }
                    backoff.next_delay()
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// Renews the Secret, publishes its CAs, and only then serves its pair, so that no caller meets an unknown CA.
    async fn round(&mut self) -> Result<(), Error> {
        // Registrations are read before the Secret. The other way round, a replica could pair an old Secret with
        // registrations that another replica has just updated, and put the old bundle back.
        let mut found = Vec::new();
        for (api, name) in &self.registrations {
            let object = api.get_opt(name).await.map_err(failed("read the webhook configuration", name))?;
            found.extend(object.map(|object| Registration { api, name, object }));
        }
        let published = found.iter().flat_map(Registration::bundles).find(|bundle| !bundle.is_empty());
        let now = Timestamp::now();
        let store = self.sync_secret(&published.unwrap_or_default(), now).await?;
        let pair = store.pair(now).map_err(|error| {
            let what = format!("the Secret {SECRET}, which this release did not write (delete it to get a new one)");
            Error::Unusable(what, error)
        })?;
        for registration in &found {
            registration.publish(store.bundle()).await?;
        }

        // A different bundle starts the wait again.
        self.published.take_if(|(bundle, _)| bundle != store.bundle());
        let (_, since) = self.published.get_or_insert_with(|| (store.bundle().to_vec(), Instant::now()));
        if since.elapsed() >= SETTLE || !self.identity.is_loaded() {
            self.identity.serve(pair);
        }
        Ok(())
    }

    /// Reads the Secret, renews what needs it, and returns what is then stored.
    async fn sync_secret(&self, published: &[u8], now: Timestamp) -> Result<Store, Error> {
        let secret = self.secrets.get_opt(SECRET).await.map_err(failed("read the Secret", SECRET))?;
        let stored = Store(secret.as_ref().and_then(|secret| secret.data.clone()).unwrap_or_default());
        if !stored.is_ours() {
            return Ok(stored);
        }
        let mut store = stored.clone();
        store.inherit(published);
        store.renew(&self.names, now)?;
        // Earlier CAs are retired only once this replica serves the new pair. While publishing fails, replicas go on
        // serving the earlier CA's pair, however long that lasts.
        if store.pair(now).is_ok_and(|pair| self.identity.serves(&pair)) {
            store.retire_old_cas(now);
        }
        if store != stored {
            let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
            let data = Some(store.0.clone());
            let written = match secret {
                Some(secret) => self.secrets.replace(SECRET, &params, &Secret { data, ..secret }).await,
                None => {
                    let metadata = ObjectMeta { name: Some(SECRET.into()), ..ObjectMeta::default() };
                    self.secrets.create(&params, &Secret { metadata, data, ..Secret::default() }).await
                }
            };
            written.map_err(failed("write the Secret", SECRET))?;
            tracing::info!(secret = SECRET, new_ca = store.bundle() != stored.bundle(), "certificates stored");
        }
        Ok(store)
    }
}

/// A webhook configuration as it was read. A missing one is never created, because deleting it is how an admin turns
/// flavorguard off.
struct Registration<'a> {
    api: &'a Api<DynamicObject>,
    name: &'a str,
    object: DynamicObject,
}

impl Registration<'_> {
    fn webhooks(&self) -> impl Iterator<Item = &Value> {
        self.object.data["webhooks"].as_array().into_iter().flatten()
    }

    fn bundles(&self) -> impl Iterator<Item = Vec<u8>> {
        let encoded = self.webhooks().map(|webhook| webhook["clientConfig"]["caBundle"].as_str().unwrap_or_default());
        encoded.map(|bundle| BASE64_STANDARD.decode(bundle).unwrap_or_default())
    }

    /// Sets `bundle` as the `caBundle` of every webhook, unless they all have it already.
    async fn publish(&self, bundle: &[u8]) -> Result<(), Error> {
        if bundle.is_empty() || self.bundles().all(|published| published == bundle) {
            return Ok(());
        }
        let config = json!({"caBundle": BASE64_STANDARD.encode(bundle)});
        let webhooks: Vec<_> = self.webhooks().map(|w| json!({"name": w["name"], "clientConfig": config})).collect();
        let patch =
            json!({"metadata": {"resourceVersion": self.object.metadata.resource_version}, "webhooks": webhooks});
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let patched = self.api.patch(self.name, &params, &Patch::Strategic(patch)).await;
        patched.map_err(failed("set caBundle in the webhook configuration", self.name))?;
        tracing::info!(configuration = self.name, "caBundle published");
        Ok(())
    }
}

fn failed(action: &str, name: &str) -> impl FnOnce(kube::Error) -> Error {
    move |error| Error::Api(format!("{action} {name}"), error)
}
