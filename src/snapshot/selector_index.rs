//! Finds, among many selectors, the few that some labels may match.
//!
//! Each selector is filed under one label that it requires, so those of other teams or node groups are never tried.

use imbl::{OrdMap, OrdSet};
use itertools::Either;

use crate::k8s::{Labels, Name, Operator, Requirement};
use crate::persistent::{edit, toggle};

/// What is known of one label of a node that is yet to be launched.
pub enum FutureLabel<'a> {
    Absent,
    Known(&'a str),
    /// The node may have the label, with any value.
    Open,
}

/// The names of the objects whose selectors are indexed. The caller still has to try each one that is found.
#[derive(Clone, Debug, Default)]
pub(super) struct SelectorIndex {
    /// By the label's key, and then by its value.
    by_label: OrdMap<Name, OrdMap<Name, OrdSet<Name>>>,
    /// The selectors that require no particular value of any label.
    unfiled: OrdSet<Name>,
}

impl SelectorIndex {
    /// Files the selector of the object `name`, or takes it out if the object is no longer `present`.
    pub fn count(&mut self, name: &Name, selector: &[Requirement], present: bool) {
        let mut lists: Vec<&Requirement> = selector.iter().filter(|one| one.operator == Operator::In).collect();
        if lists.is_empty() {
            toggle(&mut self.unfiled, name, present);
        } else if present {
            // The label that the fewest others are filed under is the one that best tells this selector from them.
            lists.sort_by_cached_key(|list| {
                list.values.iter().flat_map(|value| self.filed(&list.key, value)).map(OrdSet::len).sum::<usize>()
            });
            lists.truncate(1);
        }
        for list in lists {
            edit(&mut self.by_label, &list.key, |by_value| {
                list.values.iter().for_each(|value| edit(by_value, value, |names| toggle(names, name, present)));
            });
        }
    }

    fn filed(&self, key: &str, value: &str) -> Option<&OrdSet<Name>> {
        self.by_label.get(key)?.get(value)
    }

    /// The objects whose selectors may match `labels`, in order of name.
    pub fn for_labels(&self, labels: &Labels) -> Vec<&Name> {
        let keys = if self.by_label.len() < labels.len() {
            Either::Left(self.by_label.keys())
        } else {
            Either::Right(labels.keys())
        };
        let filed = keys.filter_map(|key| self.filed(key, labels.get(key)?));
        let mut names: Vec<&Name> = filed.flatten().chain(&self.unfiled).collect();
        names.sort();
        names
    }

    /// The objects whose selectors may match a node that does not exist yet. `value_of` tells what each of its labels
    /// will be.
    pub fn for_new_node<'v>(&self, value_of: impl Fn(&Name) -> FutureLabel<'v>) -> Vec<&Name> {
        let mut names = Vec::from_iter(&self.unfiled);
        for (key, by_value) in &self.by_label {
            match value_of(key) {
                FutureLabel::Absent => {}
                FutureLabel::Known(value) => names.extend(by_value.get(value).into_iter().flatten()),
                FutureLabel::Open => names.extend(by_value.values().flatten()),
            }
        }
        names
    }
}
