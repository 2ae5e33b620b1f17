//! The files' objects that the cluster has already, so that applying them is an update.

use std::collections::{BTreeMap, BTreeSet};

use super::live::Live;
use super::{Content, Error, Input, Item, Notices, Purpose, json, merge};
use crate::k8s::Name;
use crate::snapshot::{Kind, Object};
use crate::text::listed;

/// A stored workload, and what applying its file would send to the API server.
#[derive(Clone, Debug)]
pub struct WorkloadUpdate {
    pub stored: String,
    pub applied: String,
}

/// The objects that may be stored, by kind and namespace. Each has its position among the items, and its JSON.
#[derive(Default)]
pub(super) struct Edits(BTreeMap<KindAndNamespace, Vec<(usize, String)>>);

type KindAndNamespace = (Kind, Option<Name>);

impl Edits {
    /// Notes `item`, which is about to be added to the items of `input`, if its stored version is worth fetching.
    pub fn consider(&mut self, kind: Kind, item: &Item, json: &str, purpose: Purpose, input: &Input) {
        let Some(live) = input.live_snapshot.as_ref().filter(|_| item.malformed.is_empty()) else { return };
        let is_worth_fetching = match &item.content {
            // Nodes and the like are not applied: a file of them describes the cluster.
            Content::Config(_) if kind == Kind::Node || kind.is_background() => false,
            Content::Config(object) => live.get(&object.key()).is_some_and(|stored| stored != object),
            Content::Workload(_) => purpose == Purpose::Check && has_fixed_name(json),
            Content::Unreadable => false,
        };
        if is_worth_fetching {
            self.0.entry((kind, item.object.namespace.clone())).or_default().push((input.items.len(), json.to_owned()));
        }
    }

    /// Merges each object with its stored version, as kubectl would.
    pub fn apply(self, input: &mut Input, live: &Live, notices: &mut Notices) -> Result<(), Error> {
        let (mut forbidden, mut is_any_merged) = (BTreeSet::new(), false);
        for ((kind, namespace), edits) in self.0 {
            let names = edits.iter().map(|(position, _)| input.items[*position].object.name.clone()).collect();
            let Some(stored) = live.stored_versions(kind, namespace.as_deref(), &names)? else {
                forbidden.insert(kind.plural());
                continue;
            };
            for (position, file) in edits {
                let item = &mut input.items[position];
                let Some(stored) = stored.get(&item.object.name) else { continue };
                let applied = merge::applied(kind, &file, stored);
                if matches!(kind, Kind::Workload(_)) {
                    item.update = Some(Box::new(WorkloadUpdate { stored: stored.clone(), applied }));
                } else if let Ok(object) = Object::parse(kind, &applied) {
                    item.content = Content::Config(object);
                    is_any_merged = true;
                }
            }
        }
        if is_any_merged {
            // They go in again in the files' order, so that of two definitions the later one still counts.
            let configuration = input.items.iter().filter(|item| item.workload().is_none());
            input.snapshot.extend(configuration.filter_map(Item::for_snapshot));
        }
        if !forbidden.is_empty() {
            let kinds = listed(forbidden, "or");
            notices.note(format_args!(
                "you may not read {kinds}, so those in the files are checked as new objects and not as updates"
            ));
        }
        Ok(())
    }
}

/// Whether a workload has a name that could be in the cluster, rather than a `generateName` or an invalid one.
fn has_fixed_name(json: &str) -> bool {
    let is_valid = |name: &str| {
        name.split('.').all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
    };
    json::tree(json)["metadata"]["name"].as_str().is_some_and(is_valid)
}
