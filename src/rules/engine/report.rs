//! Where a rule writes what it finds. Severity is settled afterwards, so rules know nothing of policies.

use crate::finding::{Finding, ObjectRef, Severity};
use crate::k8s::{FieldPath, Name};
use crate::rules::Rule;
use crate::text::printable;

pub struct Reporter<'a> {
    pub rule: &'static Rule,
    pub object: &'a ObjectRef,
    pub builders: &'a mut Vec<FindingBuilder>,
}

/// A finding before policies have had their say.
pub struct FindingBuilder {
    pub rule: &'static Rule,
    pub finding: Finding,
    pub never_denies: bool,
}

impl Reporter<'_> {
    /// `message` says what is wrong and what will happen to jobs; neither it nor `help` ends in a full stop.
    pub fn at(&mut self, field: FieldPath, message: impl AsRef<str>, help: impl AsRef<str>) -> &mut FindingBuilder {
        let finding = Finding {
            rule: self.rule.id,
            severity: self.rule.severity,
            object: self.object.clone(),
            field,
            message: printable(message.as_ref()).into_owned(),
            help: printable(help.as_ref()).into_owned(),
            names: Vec::new(),
        };
        self.builders.push_mut(FindingBuilder { rule: self.rule, finding, never_denies: false })
    }
}

impl FindingBuilder {
    /// The flavors, resources or cohorts involved. With the rule they identify the finding, in any order; and a flavor
    /// or Cohort named here can `ignore` it.
    pub fn involving<N: Into<Name>>(&mut self, names: impl IntoIterator<Item = N>) -> &mut Self {
        self.finding.names.extend(names.into_iter().map(Into::into));
        self.finding.names.sort();
        self
    }

    /// What else tells this finding from others of its rule, such as a resource or a field. It names no object.
    pub fn about(&mut self, topic: &str) -> &mut Self {
        self.involving([smol_str::format_smolstr!("#{topic}")])
    }

    /// Lines to show under the help, such as the YAML to write. Warnings have room for one line, and leave them out.
    pub fn example<L: AsRef<str>>(&mut self, lines: impl IntoIterator<Item = L>) -> &mut Self {
        for line in lines {
            self.finding.help.push('\n');
            self.finding.help.push_str(&printable(line.as_ref()));
        }
        self
    }

    /// A lesser or less certain case of its rule: a warning at most, whatever a policy says.
    pub fn warn_only(&mut self) -> &mut Self {
        self.never_denies = true;
        self
    }

    /// A graver case of a rule that only warns by default. A policy can still lower it.
    pub fn deny_by_default(&mut self) -> &mut Self {
        self.finding.severity = Severity::Deny;
        self
    }
}
