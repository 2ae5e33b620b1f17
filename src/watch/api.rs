//! Discovery, list, get and watch on JSON text. Each object is handed over as it arrives, and none is kept.

use std::time::Duration;

use base64::prelude::*;
use futures_util::{AsyncBufReadExt, Stream, TryStreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource};
use kube::api::{GetParams, ListParams, WatchParams};
pub use kube::core::ApiResource;
use kube::core::{DynamicObject, GroupVersionKind, Request, Resource as _};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::k8s::is_object_name;
use crate::snapshot::{ConfigMapName, Kind};

/// How many objects one request lists. A hundred real Nodes are about 2 MB, and only one page is in memory at a time.
const PAGE_SIZE: u32 = 100;
/// How long to wait for one page of a list. The API server gives up after the same time.
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
/// How long to wait for one object or one discovery document. It is short because a connection can die silently.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Why the cluster could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the request to the API server failed")]
    Request(#[from] kube::Error),
    #[error("the API server's answer could not be read")]
    Answer(#[from] serde_json::Error),
    #[error("the connection to the API server broke")]
    Connection(#[from] std::io::Error),
    #[error("the API server did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

impl Error {
    /// The Status that the API server answered with, or `None` if the failure was of another sort.
    pub fn status(&self) -> Option<&kube::core::Status> {
        match self {
            Self::Request(kube::Error::Api(status)) => Some(status),
            _ => None,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.status().is_some_and(|status| status.code == 403)
    }

    pub fn is_not_found(&self) -> bool {
        self.status().is_some_and(|status| status.code == 404)
    }
}

/// The resource that serves `kind` at `version`, such as `v1beta2`.
pub fn resource_at(kind: Kind, version: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group(), version, kind.name()), kind.plural())
}

/// The builder of requests for the objects of `resource`, in one namespace or in the whole cluster.
fn requests(resource: &ApiResource, namespace: Option<&str>) -> Request {
    Request::new(DynamicObject::url_path(resource, namespace))
}

/// Which objects of a resource are listed or watched. The default is all of them.
#[derive(Clone, Default)]
pub struct Scope {
    namespace: Option<String>,
    fields: Option<String>,
    /// The ConfigMap that the two fields above select, if they select one.
    pub(super) only: Option<ConfigMapName>,
    is_metadata_only: bool,
}

impl Scope {
    /// Selects one ConfigMap by its name, which a role that names only this one allows.
    pub fn only(config_map: &ConfigMapName) -> Self {
        let by_name = Self::with_fields(&format!("metadata.name={}", config_map.name));
        Self { namespace: Some(config_map.namespace.to_string()), only: Some(config_map.clone()), ..by_name }
    }

    /// Selects the objects that match a field selector.
    pub fn with_fields(selector: &str) -> Self {
        Self { fields: Some(selector.to_owned()), ..Self::default() }
    }

    /// Selects every object, and has the API server send only its metadata.
    pub fn metadata() -> Self {
        Self { is_metadata_only: true, ..Self::default() }
    }
}

/// One page of a list, with its objects left as text.
#[derive(Deserialize)]
struct ObjectList<'a> {
    metadata: ListMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
    r#continue: String,
}

/// The resources of an API group at each of its versions.
pub struct ApiGroup {
    name: String,
    versions: Vec<(String, Vec<APIResource>)>,
}

impl ApiGroup {
    /// Returns the versions at which a resource is served, best first.
    ///
    /// The stored version is the best: any other needs the owner's conversion webhook, which is down when Kueue is.
    pub fn versions_of(&self, plural: &str) -> Vec<ApiResource> {
        let at = |version: &str, kind: &str| {
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(&self.name, version, kind), plural)
        };
        if self.name.is_empty() {
            // The core group has only `v1`, so nothing is asked. The kind's name stays empty: no URL contains it.
            return vec![at("v1", "")];
        }
        let mut served = Vec::new();
        for (version, resources) in &self.versions {
            if let Some(found) = resources.iter().find(|resource| resource.name == plural) {
                let resource = at(version, &found.kind);
                let is_stored =
                    found.storage_version_hash == Some(storage_version_hash(&resource.api_version, &found.kind));
                served.insert(if is_stored { 0 } else { served.len() }, resource);
            }
        }
        served
    }
}

/// A client of the API server that returns objects as JSON text.
#[derive(Clone)]
pub struct ApiClient(pub kube::Client);

impl ApiClient {
    /// Returns the versions at which a resource is served, best first. There are none if its CRD is not installed.
    pub async fn discover(&self, group: &str, plural: &str) -> Result<Vec<ApiResource>, Error> {
        Ok(self.discover_group(group).await?.versions_of(plural))
    }

    /// Asks what an API group serves. It serves nothing if it is not installed.
    pub async fn discover_group(&self, group: &str) -> Result<ApiGroup, Error> {
        let mut served = ApiGroup { name: group.to_owned(), versions: Vec::new() };
        if group.is_empty() {
            return Ok(served);
        }
        let request = Request::new("/apis").get(group, &GetParams::default());
        let versions = match self.text(request, TIMEOUT).await {
            Ok(text) => serde_json::from_str::<APIGroup>(&text)?.versions,
            Err(error) if error.is_not_found() => Vec::new(),
            Err(error) => return Err(error),
        };
        for version in versions {
            let listed = tokio::time::timeout(TIMEOUT, self.0.list_api_group_resources(&version.group_version)).await?;
            match listed.map_err(Error::from) {
                Err(error) if error.is_not_found() => {}
                listed => served.versions.push((version.version, listed?.resources)),
            }
        }
        Ok(served)
    }

    /// Passes every object to `each`, a page at a time, and returns the resource version to watch from.
    /// Built-in kinds are listed without `apiVersion` and `kind`.
    pub async fn list(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        each: impl FnMut(&str),
    ) -> Result<String, Error> {
        self.list_in(resource, &Scope { namespace: namespace.map(str::to_owned), ..Scope::default() }, each).await
    }

    pub(super) async fn list_in(
        &self,
        resource: &ApiResource,
        scope: &Scope,
        mut each: impl FnMut(&str),
    ) -> Result<String, Error> {
        let requests = requests(resource, scope.namespace.as_deref());
        let mut params = ListParams { field_selector: scope.fields.clone(), ..ListParams::default().limit(PAGE_SIZE) };
        loop {
            let request = if scope.is_metadata_only { requests.list_metadata(&params) } else { requests.list(&params) };
            let text = self.text(request, LIST_TIMEOUT).await?;
            let page: ObjectList<'_> = serde_json::from_str(&text)?;
            for item in page.items.unwrap_or_default() {
                each(item.get());
            }
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            params.continue_token = Some(page.metadata.r#continue);
        }
    }

    /// Returns one object, or `None` if there is none of that name. A version that is not served is an error.
    pub async fn get(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<String>, Error> {
        // Names come from users' objects and go into a URL, so a name that no object can have is never asked for.
        if !is_object_name(name) || !namespace.is_none_or(is_object_name) {
            return Ok(None);
        }
        // A 404 names the object if the object is missing, and does not if the whole API version is.
        let names_object = |status: &kube::core::Status| status.details.as_ref().is_some_and(|d| d.name == name);
        match self.text(requests(resource, namespace).get(name, &GetParams::default()), TIMEOUT).await {
            Err(error) if error.is_not_found() && error.status().is_some_and(names_object) => Ok(None),
            text => text.map(Some),
        }
    }

    /// Streams the events after `resource_version`, each as one line of JSON. The API server ends the stream after
    /// `length`.
    pub(super) async fn watch(
        &self,
        resource: &ApiResource,
        scope: &Scope,
        resource_version: &str,
        length: Duration,
    ) -> Result<impl Stream<Item = Result<String, Error>> + use<>, Error> {
        let params = WatchParams::default().timeout(length.as_secs().try_into().unwrap_or(u32::MAX));
        let params = WatchParams { field_selector: scope.fields.clone(), ..params };
        let watch = if scope.is_metadata_only { Request::watch_metadata } else { Request::watch };
        let request = watch(&requests(resource, scope.namespace.as_deref()), &params, resource_version)
            .map_err(kube::Error::BuildRequest)?;
        Ok(self.0.request_stream(request).await?.lines().err_into())
    }

    async fn text(
        &self,
        request: Result<axum::http::Request<Vec<u8>>, kube::core::request::Error>,
        timeout: Duration,
    ) -> Result<String, Error> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        Ok(tokio::time::timeout(timeout, self.0.request_text(request)).await??)
    }
}

/// Calls `read` with each of `versions` in turn, and returns the first answer, or `None` if there are no versions.
///
/// A served version can still be unreadable: while Kueue is down, nothing converts its objects from the stored version.
/// If every version fails, the error is the first one other than "not found", so "not found" means that all have gone.
pub async fn try_each_version<T, Reading: Future<Output = Result<T, Error>>>(
    versions: Vec<ApiResource>,
    mut read: impl FnMut(ApiResource) -> Reading,
) -> Result<Option<T>, Error> {
    let mut failure = None;
    for version in versions {
        match read(version).await {
            Ok(answer) => return Ok(Some(answer)),
            Err(error) if failure.as_ref().is_none_or(Error::is_not_found) => failure = Some(error),
            Err(_) => {}
        }
    }
    failure.map_or(Ok(None), Err)
}

/// The `storageVersionHash` that discovery shows for a resource stored at `api_version`. Comparing hashes finds the
/// stored version without permission to read CRDs. Kubernetes does not promise this recipe; if it changed, versions
/// would be tried in the server's order of preference.
fn storage_version_hash(api_version: &str, kind: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, format!("{api_version}/{kind}").as_bytes());
    BASE64_STANDARD.encode(&digest.as_ref()[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_kubernetes_publishes_for_jobs() {
        assert_eq!(storage_version_hash("batch/v1", "Job"), "mudhfqk/qZY=");
    }
}
