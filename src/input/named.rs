//! Objects that are asked for by kind and name on the command line.

use crate::snapshot::Kind;
use crate::workload::KINDS;

/// An object as kubectl names one: `job/train`, `clusterqueues/batch`, `lq/main`.
#[derive(Clone, Debug)]
pub struct Named {
    pub kind: Kind,
    pub name: String,
}

impl Named {
    /// Returns None for text that is not KIND/NAME with a queue or workload kind, such as a path.
    pub fn parse(text: &str) -> Option<Self> {
        const SHORT: [(&str, &str); 8] = [
            ("cq", "clusterqueue"),
            ("lq", "localqueue"),
            ("queue", "localqueue"),
            ("wl", "workload"),
            ("po", "pod"),
            ("cj", "cronjob"),
            ("sts", "statefulset"),
            ("deploy", "deployment"),
        ];
        let (typed, name) = text.split_once('/')?;
        // `kubectl get -o name` prints `job.batch/train`.
        let typed = typed.split('.').next()?.to_lowercase();
        let typed = SHORT.iter().find(|(short, _)| *short == typed).map_or(typed.as_str(), |(_, long)| long);
        let mut kinds = [Kind::ClusterQueue, Kind::LocalQueue].into_iter().chain(KINDS.iter().map(Kind::Workload));
        let kind = kinds.find(|kind| kind.name().eq_ignore_ascii_case(typed) || kind.plural() == typed)?;
        Some(Self { kind, name: name.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_named_as_kubectl_names_them() {
        let kind = |text| Named::parse(text).map(|named| named.kind.name());
        for text in ["job/a", "Job/a", "jobs/a", "job.batch/a"] {
            assert_eq!(kind(text), Some("Job"), "{text}");
        }
        assert_eq!(kind("cq/a"), Some("ClusterQueue"));
        assert_eq!(kind("manifests/a.yaml"), None);
    }
}
