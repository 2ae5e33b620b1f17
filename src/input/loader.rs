//! The steps of loading: the live cluster, then the files, then the objects that were asked for by name.

use std::collections::{BTreeSet, HashMap};

use super::edits::Edits;
use super::live::Live;
use super::owners::Owners;
use super::{Content, Error, Input, Item, LoadOptions, Named, Notices, PodSource, Purpose};
use super::{item, json, load_catalog, pod_source, progress, schema};
use crate::activity::{Activity, KueueWorkload, Pod, QueueUse};
use crate::k8s::FieldPath;
use crate::manifest::{self, Cause, Document, Origin};
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::workload::Role;

/// Reads everything that `options` names.
pub fn load(purpose: Purpose, options: LoadOptions, notices: &mut Notices) -> Result<Input, Error> {
    let LoadOptions { paths, texts, cluster, namespace, named, catalog_overlays, settings } = options;
    let snapshot = Snapshot::new(load_catalog(&catalog_overlays)?, settings);
    let mut live = cluster.map(Live::connect).transpose()?;
    let default_namespace = live.as_ref().map_or("default", Live::default_namespace);
    let input = Input {
        snapshot,
        live_snapshot: None,
        namespace: namespace.as_deref().unwrap_or(default_namespace).to_owned(),
        items: Vec::new(),
        stored_workloads: Vec::new(),
        activity: Activity::default(),
        pod_sources: Vec::new(),
        errors: Vec::new(),
    };
    if let Some(live) = live.as_mut().filter(|_| purpose.fills_activity()) {
        live.tenant_namespace = Some(input.namespace.clone());
    }
    let mut loader = Loader {
        purpose,
        input,
        notices,
        from_files: Vec::new(),
        edits: Edits::default(),
        placeholders: Vec::new(),
        first_unreadable: None,
    };

    let is_only_input = paths.is_empty() && texts.is_empty() && named.is_empty();
    if let Some(live) = &live {
        loader.read_cluster(live, namespace.as_deref(), is_only_input)?;
    }
    let step = progress("Reading files");
    let mut errors = manifest::read(&paths, |document| {
        step.inc(1);
        loader.add_document(document);
    });
    drop(step);
    for text in texts {
        errors.extend(manifest::parse(text, |document| loader.add_document(document)).err());
    }
    loader.input.snapshot.extend(std::mem::take(&mut loader.from_files));
    if let Some(live) = &live {
        std::mem::take(&mut loader.edits).apply(&mut loader.input, live, loader.notices)?;
    }
    let mut input = loader.finish(errors)?;

    let mut passed_over = Vec::new();
    if !named.is_empty() {
        let found = named.iter().map(|named| find_named(&mut input, named, live.as_ref()));
        let found = found.collect::<Result<_, _>>()?;
        passed_over = std::mem::replace(&mut input.items, found);
    }
    if purpose == Purpose::Explain {
        // When the whole cluster has been listed, it has nothing more to tell.
        let live = live.as_ref().filter(|_| !is_only_input);
        replace_by_owners(&mut input, &passed_over, live)?;
        let stored = input.items.iter().filter(|item| item.workload().is_some() && !item.uid.is_empty());
        let namespaces: BTreeSet<&str> = stored.map(Item::namespace).collect();
        for (live, namespace) in live.into_iter().flat_map(|live| namespaces.iter().map(move |name| (live, *name))) {
            live.pods(Some(namespace), &mut input.activity, notices)?;
        }
    }
    Ok(input)
}

/// Replaces each item that belongs to a queued job by that job, or drops it if the job is an item too. `passed_over` are
/// the files' objects when only some were asked for by name.
fn replace_by_owners(input: &mut Input, passed_over: &[Item], live: Option<&Live>) -> Result<(), Error> {
    let owners = Owners::new(if passed_over.is_empty() { &input.items } else { passed_over }, live);
    let mut explained: BTreeSet<_> = input.items.iter().map(|item| item.object.clone()).collect();
    let mut replacements = Vec::new();
    for item in &input.items {
        let owner = owners.queued_owner(item, &mut input.snapshot)?;
        replacements.push(owner.map(|owner| {
            let is_new = explained.insert(owner.object.clone());
            is_new.then(|| Box::new(Item { asked_as: Some(item.object.clone()), ..owner }))
        }));
    }
    let replaced = std::mem::take(&mut input.items).into_iter().zip(replacements);
    input.items =
        replaced.filter_map(|(item, owner)| owner.map_or(Some(item), |owner| owner.map(|owner| *owner))).collect();
    Ok(())
}

struct Loader<'a> {
    purpose: Purpose,
    input: Input,
    notices: &'a mut Notices,
    /// The files' objects, which go into the snapshot as one batch once all have been read.
    from_files: Vec<Object>,
    edits: Edits,
    /// The fields that hold an unrendered template. Their lines are looked up together, in one more pass a file.
    placeholders: Vec<(Origin, FieldPath)>,
    /// The first object that does not have the form of its kind. Only [`Purpose::Serve`] records one.
    first_unreadable: Option<Error>,
}

impl Loader<'_> {
    /// Reads the cluster's configuration, and the workloads that the purpose needs from `only_namespace` or from all.
    /// The cluster's own objects are checked only if it `is_only_input`; otherwise they are the files' background.
    fn read_cluster(&mut self, live: &Live, only_namespace: Option<&str>, is_only_input: bool) -> Result<(), Error> {
        let checks_cluster = self.purpose.fills_items() && is_only_input;
        let (activity, notices) = (&mut self.input.activity, &mut *self.notices);
        let mut items = live.configuration(&mut self.input.snapshot, activity, notices)?;
        match self.purpose {
            Purpose::Check if is_only_input => {
                items.extend(live.jobs_and_activity(only_namespace, only_namespace, activity, notices)?)
            }
            Purpose::Explain if !is_only_input => live.kueue_workloads(None, activity, notices)?,
            Purpose::Answer | Purpose::Explain => {
                items.extend(live.jobs_and_activity(only_namespace, None, activity, notices)?)
            }
            Purpose::Check | Purpose::Plan | Purpose::Serve => {}
        }
        if self.purpose == Purpose::Plan {
            self.input.pod_sources = live.pod_sources(only_namespace)?;
        }
        self.input.snapshot.extend(items.iter().filter_map(Item::for_snapshot));
        for item in items {
            self.warn_if_left_out_of_plan(&item);
            let is_in_scope = match (only_namespace, item.object.namespace.as_deref()) {
                (Some(wanted), Some(actual)) => wanted == actual,
                _ => true,
            };
            if checks_cluster && is_in_scope {
                self.input.items.push(item);
            } else if matches!(item.content, Content::Workload(_)) {
                self.input.stored_workloads.push(item);
            }
        }
        self.input.live_snapshot = Some(self.input.snapshot.clone());
        Ok(())
    }

    fn add_document(&mut self, document: Document) {
        let kind = match self.purpose {
            _ if item::is_kueue_config_map(&document, &self.input.snapshot.settings().kueue_config, self.notices) => {
                Some(Kind::Configuration)
            }
            // The server holds what it would watch in a cluster: no workload, and no misspelt kind.
            Purpose::Serve => Kind::of(&document.api_version, &document.kind),
            _ => item::kind_of(&document),
        };
        match kind {
            None | Some(Kind::Workload(_) | Kind::DaemonSet) if self.purpose == Purpose::Plan => {
                self.add_pod_source(document)
            }
            Some(kind) => self.add_object(kind, document),
            None if self.purpose.fills_items() => {
                self.input.items.extend(schema::unknown_kind(document, self.input.snapshot.settings()));
            }
            None => {}
        }
    }

    fn add_object(&mut self, kind: Kind, Document { json, origin, .. }: Document) {
        let json = item::with_namespace(kind, json, &self.input.namespace);
        let (item, parse_error) = Item::parse(kind, &schema::without_nulls(kind, &json));
        let mut item = Item { origin: Some(origin.clone()), ..item };
        let is_judged = self.purpose.fills_items() && (!kind.is_background() || schema::covers(kind));
        if is_judged {
            let key = Key::new(kind, item.object.namespace.as_deref(), &item.object.name);
            let stored = self.input.live_snapshot.as_ref().and_then(|cluster| cluster.get(&key));
            schema::check(&mut item, &json, stored, self.input.snapshot.settings());
            if let Some(field) = item.placeholder(&json) {
                self.placeholders.push((origin, field));
                return;
            }
        } else {
            let Some(usable) = item::usable(kind, (item, parse_error.clone()), self.notices) else { return };
            item = usable;
        }
        self.from_files.extend(item.for_snapshot());
        self.warn_if_left_out_of_plan(&item);
        if self.purpose.fills_activity() {
            add_activity(&mut self.input.activity, kind, &item, &json);
        }
        match (self.purpose, parse_error) {
            (Purpose::Check | Purpose::Answer | Purpose::Explain, _) => {
                self.edits.consider(kind, &item, &json, self.purpose, &self.input);
                self.input.items.push(item);
            }
            (Purpose::Serve, Some(error)) => {
                self.first_unreadable.get_or_insert(Error::UnreadableObject { origin, error });
            }
            (Purpose::Serve | Purpose::Plan, _) => {}
        }
    }

    /// The other commands report an unreadable object as a finding, and `plan` has no findings.
    fn warn_if_left_out_of_plan(&mut self, item: &Item) {
        let (Purpose::Plan, Some(fault)) = (self.purpose, item.malformed.first()) else { return };
        let place = item.origin.as_ref().map(|origin| format!("{origin}: ")).unwrap_or_default();
        self.notices.warning(format_args!(
            "{place}the plan leaves out {}, and any baseline that it sets: {}: {}",
            item.object, fault.field, fault.message
        ));
    }

    fn add_pod_source(&mut self, Document { api_version, kind, json, origin }: Document) {
        if pod_source::is_known(&api_version, &kind) {
            self.input.pod_sources.extend(PodSource::new(&api_version, &kind, json, Some(origin.to_string())));
        } else if json::has_containers(&json::tree(&json)) {
            self.notices.note(format_args!("{origin}: the pods of the unknown kind {kind} are not counted"));
        }
    }

    /// Reports the files that could not be read, or fails on them, as the purpose asks.
    fn finish(mut self, mut errors: Vec<manifest::Error>) -> Result<Input, Error> {
        let placeholders: Vec<_> = self.placeholders.iter().map(|(origin, field)| (origin, field)).collect();
        for position in manifest::locate(&placeholders) {
            errors.push(manifest::Error { file: position.file, line: Some(position.line), cause: Cause::Template });
        }
        let failure = match self.purpose {
            Purpose::Check | Purpose::Answer | Purpose::Explain => None,
            // The last error ends the run, after the others have been reported.
            Purpose::Plan => errors.pop().map(Error::File),
            Purpose::Serve => std::mem::take(&mut errors).into_iter().next().map(Error::File).or(self.first_unreadable),
        };
        for error in &errors {
            self.notices.error(error);
        }
        if let Some(failure) = failure {
            return Err(failure);
        }
        note_redefinitions(&self.input.items, self.notices);
        self.input.errors = errors;
        Ok(self.input)
    }
}

/// Records what a file's object shows of what is going on, as the output of `kubectl get` does.
fn add_activity(activity: &mut Activity, kind: Kind, item: &Item, json: &str) {
    match kind {
        Kind::ClusterQueue if let Ok(Some(used)) = QueueUse::parse(json) => {
            activity.set_queue_use(item.object.name.clone(), used);
        }
        Kind::Workload(kind) if kind.role == Role::Workload => {
            let stored = KueueWorkload::parse(json, item.namespace()).ok().filter(KueueWorkload::is_stored);
            stored.into_iter().for_each(|workload| activity.add_workload(workload));
        }
        Kind::Workload(kind)
            if kind.forms_groups
                && let Ok(Some(pod)) = Pod::parse(json, item.namespace()) =>
        {
            activity.add_pod(pod);
        }
        _ => {}
    }
}

/// Points out each queue, flavor or other configuration object that the files define twice, in different ways.
fn note_redefinitions(items: &[Item], notices: &mut Notices) {
    let mut latest = HashMap::new();
    for item in items {
        let (Content::Config(content), Some(origin)) = (&item.content, &item.origin) else { continue };
        let object = &item.object;
        let Some((earlier_content, earlier_origin)) = latest.insert(object, (content, origin)) else { continue };
        if earlier_content != content {
            notices.note(format_args!(
                "{object} at {origin} replaces the one at {earlier_origin} when other objects are checked against it"
            ));
        }
    }
}

/// Finds an object in the files, else in the cluster. The controller of a live workload is added to the snapshot.
fn find_named(input: &mut Input, named: &Named, live: Option<&Live>) -> Result<Item, Error> {
    let key = Key::new(named.kind, Some(&input.namespace), &named.name);
    if let Some(item) = input.items.iter().rfind(|item| item.object == key.reference()) {
        return Ok(item.clone());
    }
    let Some(live) = live else { return Err(Error::NotInFiles(key)) };
    let Some(item) = live.get(&key)? else { return Err(Error::NotInCluster(key)) };
    if let Some(owner) = live.owner_of(&item)? {
        input.snapshot.extend(owner.for_snapshot());
    }
    Ok(item)
}
