//! Fetches the stored objects that files would edit.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;

use super::{Error, Live};
use crate::input::json;
use crate::k8s::{Metadata, Name};
use crate::snapshot::Kind;

/// Up to this many objects of a kind and namespace are fetched one by one. For more, one list is quicker.
const MAX_GETS: usize = 8;

#[derive(Deserialize)]
struct Named {
    metadata: Metadata,
}

impl Live {
    /// Returns the JSON of each of `names` that exists, or None if the user may not read them.
    pub fn stored_versions(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        names: &BTreeSet<Name>,
    ) -> Result<Option<HashMap<Name, String>>, Error> {
        let list = || {
            self.list(kind.group(), kind.plural(), namespace, |api_version, json| {
                let name = serde_json::from_str::<Named>(json).ok()?.metadata.name;
                let mut object = names.contains(&name).then(|| json::tree(json))?;
                json::add_type(&mut object, api_version, kind.name());
                Some((name, object.to_string()))
            })
        };
        let get_each = || {
            self.in_any_version(kind.group(), kind.plural(), async |resource| {
                let mut found = Vec::new();
                for name in names {
                    found.extend(self.client.get(resource, namespace, name).await?.map(|json| (name.clone(), json)));
                }
                Ok(found)
            })
        };
        // A role may grant only one of the two verbs.
        let found = match if names.len() > MAX_GETS { list() } else { get_each() } {
            Err(error) if error.is_forbidden() && names.len() > MAX_GETS => get_each(),
            Err(error) if error.is_forbidden() => list(),
            found => found,
        };
        match found {
            Ok(found) => Ok(Some(found.into_iter().flatten().collect())),
            Err(error) if error.is_forbidden() => Ok(None),
            Err(error) => Err(self.failure(kind.plural(), &error)),
        }
    }
}
