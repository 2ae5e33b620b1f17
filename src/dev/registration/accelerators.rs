//! The part of a workload's match condition that notices an accelerator request being added or dropped.
//!
//! `--accelerator-resource` can name any extended resource, so all of them count here and the server sorts them out.
//! Amounts count only as zero or not, because Kueue respells them when it starts a job, and that must not need us.
//!
//! CEL walks a map's keys in no fixed order and, in Kubernetes 1.30, can neither sort nor flatten a list. So each
//! request is written as a word, the words are joined into one string, and that is split and compared as a set.

use super::cel::{self, DIFFER_AS_SETS, NEW_AND_OLD, field, text};
use super::templates::{self, TEMPLATES};
use crate::workload::{Pods, WorkloadKind};

/// Whether the key `k` names an extended resource.
const IS_EXTENDED: &str = "k.contains('/')";

/// Builds a test for each place where an update can change which accelerators the pods ask for. If the kind has
/// [`templates::slots`], the caller must bind its templates.
pub fn changes(kind: &WorkloadKind) -> Vec<String> {
    match kind.pods {
        // A Pod's extended resources and claims are immutable, and a resize can change only its cpu and memory.
        Pods::Templates(_) if templates::is_pod(kind) => Vec::new(),
        Pods::Templates(_) => vec![templates_change()],
        Pods::Spark => {
            let roles = ["driver", "executor"];
            let list = roles.map(|role| templates::single(role, &format!("spec.{role}.template"))).join(" + ");
            let gpu = |gpu: &str| format!("{gpu}.?quantity.orValue(0) == 0 ? '' : {}", text(&format!("{gpu}.?name")));
            let gpus = roles.map(|role| cel::changes(&format!("spec.{role}.gpu"), &gpu));
            gpus.into_iter().chain([templates::bind(&list, &templates_change())]).collect()
        }
        // The runtime has requests too. In some versions of Trainer, naming any resource replaces them all.
        Pods::TrainJob => vec![
            cel::changes("spec.runtimeRef", &|runtime| format!("[{runtime}.?kind, {runtime}.?name]")),
            words_differ(NEW_AND_OLD, &resource_words(&field("o", "spec.trainer.resourcesPerNode"), "''", "true")),
        ],
        // Any change to a component is reviewed already, since it could move an affinity.
        Pods::AppWrapper => Vec::new(),
    }
}

/// Builds a test of whether any of the bound templates gains or loses an extended resource or its device claims.
fn templates_change() -> String {
    let claims = "s.?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : ''";
    // The pod spec stands in for one more container, since it has `resources` of its own.
    let containers = "[dyn(s.?containers.orValue([])), dyn(s.?initContainers.orValue([])), dyn([s])]";
    let owner = format!("p[0] + ':' + {}", text("c.?name"));
    let resources = resource_words("c.?resources", &owner, IS_EXTENDED);
    let overhead = amount_words("s.?overhead", "p[0]", IS_EXTENDED);
    let words = format!(
        "o.map(p, [dyn(p[1].?spec.orValue({{}}))].map(s,
  ({claims}) +
  {overhead} +
  {containers}.map(l, type(l) != list ? '' : l.map(c,
    {resources}
  ).join()).join()
)[0]).join()"
    );
    words_differ(TEMPLATES, &words)
}

/// Builds the words for the requests and the limits in an optional `resources`.
fn resource_words(resources: &str, owner: &str, is_wanted: &str) -> String {
    let words = amount_words(&format!("{resources}[?f]"), &format!("{owner} + ':' + f"), is_wanted);
    format!("['requests', 'limits'].map(f, {words}).join()")
}

/// Builds a word for each key `k` of an optional map of amounts that `is_wanted`. The word starts with a space, and has
/// the map's `owner`, the key, and whether the amount is zero. An amount may be a string or a number.
fn amount_words(amounts: &str, owner: &str, is_wanted: &str) -> String {
    let is_positive = "type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0";
    let word = format!("' ' + {owner} + ':' + k + (({is_positive}) ? '' : '=0')");
    // A list of one gives the map its name, because Kubernetes 1.30 cannot compile `optMap` after an optional index.
    format!("[dyn({amounts}.orValue({{}}))].map(m, type(m) == map ? m.map(k, {is_wanted}, {word}).join() : '')[0]")
}

/// Builds a test of whether an update changes the set of `words`, which is an expression in `o`. That variable takes
/// each of the two values in `new_and_old`.
fn words_differ(new_and_old: &str, words: &str) -> String {
    // Comparing sets costs the product of their sizes, and an expression that runs over the API server's budget fails.
    // Past this many words, every change to the spec is reviewed instead.
    const MAX_WORDS: usize = 500;
    let differ = format!("size(v[0]) + size(v[1]) > {MAX_WORDS} ? object.?spec != oldObject.?spec : {DIFFER_AS_SETS}");
    cel::compare(new_and_old, "o", &format!("{words}.split(' ')"), &differ)
}
