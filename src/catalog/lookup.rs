//! Finding the machine that a person means by a name, and suggesting one when there is none.

use super::baseline::{InvalidValue, error};
use super::{Catalog, Cloud, Clouds, Family, Machine};
use crate::text::{closest, listed, shortened};

impl Catalog {
    /// The family or type that a person means by `c6i`, `C6i.large` or `gcp/c3`.
    pub fn lookup(&self, text: &str, clouds: Clouds) -> Result<Machine<'_>, InvalidValue> {
        let shown = shortened(text, 60);
        let (cloud, name) = match text.split_once('/') {
            None => (None, text),
            Some((prefix, name)) => {
                match Cloud::ALL.into_iter().find(|cloud| cloud.name().eq_ignore_ascii_case(prefix)) {
                    Some(cloud) => (Some(cloud), name),
                    None => {
                        return Err(error(
                            format!("`{shown}` does not start with a cloud or an architecture"),
                            "write aws/, gcp/ or azure/ before a family, or amd64/ or arm64/ before a score",
                        ));
                    }
                }
            }
        };
        let here = |family: &Family| cloud.is_none_or(|cloud| family.cloud == cloud);

        // Azure has names that differ only in case, so an exact match goes first.
        let mut found: Vec<&Family> = self.families_named(name).filter(|family| here(family)).collect();
        if found.is_empty() {
            let loosely =
                || self.types().find(|(_, size)| size.name.eq_ignore_ascii_case(name)).map(|(_, size)| &size.name);
            let machine =
                self.machine(name).or_else(|| self.machine(loosely()?)).or_else(|| self.machine(&name.to_lowercase()));
            if let Some(machine) = machine.filter(|machine| here(machine.family)) {
                return Ok(machine);
            }
            found =
                self.families.iter().filter(|family| here(family) && family.name.eq_ignore_ascii_case(name)).collect();
        }
        if found.len() > 1 && found.iter().any(|family| clouds.contains(family.cloud)) {
            found.retain(|family| clouds.contains(family.cloud));
        }
        match found[..] {
            [family] => Ok(Machine { family, size: None, slot: family.slot }),
            [] => Err(error(
                format!("`{shown}` is not a machine family or type in the catalog"),
                self.suggestion(name, here),
            )),
            _ => {
                let names = found.iter().map(|family| format!("{}/{}", family.cloud, family.name));
                Err(error(
                    format!("`{shown}` names a family in more than one cloud"),
                    format!("write {}", listed(names, "or")),
                ))
            }
        }
    }

    fn suggestion(&self, name: &str, here: impl Fn(&Family) -> bool) -> String {
        let families = || self.families.iter().filter(|family| here(family));
        let types = families().flat_map(|family| &family.types).map(|size| size.name.as_str());
        match closest(name, families().map(|family| family.name.as_str()).chain(types)) {
            _ if name.parse::<f64>().is_ok_and(f64::is_finite) => {
                format!("a score needs its architecture: write amd64/{0} or arm64/{0}", shortened(name, 10))
            }
            Some(nearest) => {
                format!("did you mean `{nearest}`? If it is new or your own, declare it with a MachineFamily")
            }
            None => "name a family such as c6i, n2 or Dads_v5, or declare this one with a MachineFamily".to_owned(),
        }
    }
}
