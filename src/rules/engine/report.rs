//! Where a rule writes what it finds. Policies are applied afterwards, so rules know nothing of them.

use crate::finding::{Finding, ObjectRef, Severity};
use crate::k8s::{FieldPath, Name};
use crate::rules::Rule;
use crate::text::printable;

pub struct Reporter<'a> {
    pub rule: &'static Rule,
    pub object: &'a ObjectRef,
    pub builders: &'a mut Vec<FindingBuilder>,
}

/// A finding that a rule has reported, before policies and `ignore` are applied to it.
#[derive(Clone)]
pub struct FindingBuilder {
    pub rule: &'static Rule,
    /// The flavors and cohorts that the finding involves.
    pub involved: Vec<Name>,
    /// Whatever else tells the finding from others of its rule, such as a resource or a field.
    topics: Vec<Name>,
    never_denies: bool,
    /// Its `names` stay empty until [`Self::finish`].
    finding: Finding,
}

impl Reporter<'_> {
    /// Reports a finding at `field`.
    ///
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
            audit_only: None,
        };
        self.builders.push_mut(FindingBuilder {
            rule: self.rule,
            involved: Vec::new(),
            topics: Vec::new(),
            never_denies: false,
            finding,
        })
    }
}

impl FindingBuilder {
    /// Names the flavors or cohorts that the finding involves. A flavor or Cohort that is named here can `ignore` the
    /// finding. The names are part of the finding's identity, whatever their order.
    pub fn involving<N: Into<Name>>(&mut self, names: impl IntoIterator<Item = N>) -> &mut Self {
        self.involved.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds to the finding's identity something that is not an object's name, such as a resource or a field.
    pub fn about(&mut self, topic: &str) -> &mut Self {
        self.topics.push(topic.into());
        self
    }

    /// Adds lines under the help, such as the YAML to write. An admission warning has room for one line, and leaves
    /// these out.
    pub fn example<L: AsRef<str>>(&mut self, lines: impl IntoIterator<Item = L>) -> &mut Self {
        for line in lines {
            self.finding.help.push('\n');
            self.finding.help.push_str(&printable(line.as_ref()));
        }
        self
    }

    /// Makes the finding a warning at most, whatever a policy says. This is for a lesser or less certain case of a
    /// rule.
    pub fn warn_only(&mut self) -> &mut Self {
        self.never_denies = true;
        self
    }

    /// Makes the finding a denial, in a graver case of a rule that otherwise warns. A policy can still lower it.
    pub fn deny_by_default(&mut self) -> &mut Self {
        self.finding.severity = Severity::Deny;
        self
    }

    /// Returns the finding, with the severity that a policy has set for its rule, if any.
    pub fn finish(self, policy_severity: Option<Severity>) -> Finding {
        let severity =
            if self.never_denies { Severity::Warn } else { policy_severity.unwrap_or(self.finding.severity) };
        // Findings are compared by one sorted list. No object's name has a `#`, so a topic never passes for a name
        // there.
        let mut names = self.involved;
        names.extend(self.topics.iter().map(|topic| smol_str::format_smolstr!("#{topic}")));
        names.sort();
        Finding { severity, names, ..self.finding }
    }
}

/// Writes a user's name for the YAML in a finding's help. It is quoted if it would otherwise be read as something else,
/// as `on`, `null` or `4090` would. The result is valid inside `[...]` and `{...}` too, where YAML allows the least.
pub fn yaml_string(text: &str) -> String {
    let list = serde_saphyr::to_string(&serde_saphyr::FlowSeq([text])).expect("a list of one string can be serialized");
    let item = list.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    item.unwrap_or(&list).to_owned()
}
