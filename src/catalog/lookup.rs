//! Finding the machine that a person means by a name, and suggesting one when there is none.

use super::baseline::{InvalidValue, error};
use super::{Catalog, Cloud, Clouds, Family, Features, Gpu, Machine, Microarchitecture};
use crate::k8s::items;
use crate::text::{closest, listed, shortened};

impl Catalog {
    /// The family or type that a person means by `c6i`, `C6i.large` or `gcp/c3`. Where two clouds use a name, `clouds`
    /// decides which is meant.
    pub fn lookup(&self, text: &str, clouds: Clouds) -> Result<Machine<'_>, InvalidValue> {
        self.find(text, clouds, false)
    }

    /// Like [`Self::lookup`], where a microarchitecture such as `icelake` will do too. A family of the same name wins.
    pub fn lookup_cpu(&self, text: &str, clouds: Clouds) -> Result<Machine<'_>, InvalidValue> {
        self.find(text, clouds, true)
    }

    /// The names in a list, which commas or spaces separate. The space in `Ice Lake` separates nothing.
    pub fn names_in<'t>(&self, list: &'t str) -> impl Iterator<Item = &'t str> {
        list.split(',').map(str::trim).flat_map(|part| {
            let is_one_name = part.contains(' ') && self.microarchitecture(part).is_some();
            items(part).filter(move |_| !is_one_name).chain(is_one_name.then_some(part))
        })
    }

    fn find(&self, text: &str, clouds: Clouds, with_microarchitectures: bool) -> Result<Machine<'_>, InvalidValue> {
        let shown = shortened(text, 60);
        let (cloud, name) = split_cloud(text)?;
        let in_cloud = |family: &Family| cloud.is_none_or(|cloud| family.cloud == cloud);

        // Azure has names that differ only in case, so an exact match goes first.
        let mut found: Vec<&Family> = self.families_named(name).filter(|family| in_cloud(family)).collect();
        if found.is_empty() {
            if let Some(machine) = self.machine_ignoring_case(name).filter(|machine| in_cloud(machine.family)) {
                return Ok(machine);
            }
            let is_meant = |family: &&Family| in_cloud(family) && family.name.eq_ignore_ascii_case(name);
            found = self.families().iter().filter(is_meant).collect();
        }
        if found.is_empty() && with_microarchitectures && cloud.is_none() {
            found.extend(self.microarchitecture(name));
        }
        if found.len() > 1 && found.iter().any(|family| clouds.contains(family.cloud)) {
            found.retain(|family| clouds.contains(family.cloud));
        }
        match found[..] {
            [family] => Ok(family.any_size()),
            [] => Err(error(
                format!("`{shown}` is not a machine family or type in the catalog"),
                self.suggestion(name, in_cloud, with_microarchitectures),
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

    /// Like [`Self::machine`], for a type's name in any letter case. The name as it was written is tried first.
    fn machine_ignoring_case(&self, name: &str) -> Option<Machine<'_>> {
        self.machine(name).or_else(|| self.listed_ignoring_case(name)).or_else(|| self.machine(&name.to_lowercase()))
    }

    /// What to tell a person whose `name` is not in the catalog. Only families that pass `in_cloud` are suggested.
    fn suggestion(&self, name: &str, in_cloud: impl Fn(&Family) -> bool, with_microarchitectures: bool) -> String {
        if name.parse::<f64>().is_ok_and(f64::is_finite) {
            return format!("a score needs its architecture: write amd64/{0} or arm64/{0}", shortened(name, 10));
        }
        if Gpu::find(name).is_some() {
            return "that is a GPU, which goes in a GPU baseline; here, name a family such as c6i".to_owned();
        }
        if Features::parse(name).is_ok() {
            return "that is an instruction set, which goes in flavorguard.dev/cpu-features".to_owned();
        }
        let families = || self.families().iter().filter(|family| in_cloud(family));
        let types = families().flat_map(|family| &family.types).map(|size| size.name.as_str());
        let designs = self.microarchitectures().iter().filter(|_| with_microarchitectures);
        let designs = designs.filter_map(|family| family.microarchitecture).flat_map(Microarchitecture::names);
        match closest(name, families().map(|family| family.name.as_str()).chain(types).chain(designs)) {
            Some(nearest) => {
                format!("did you mean `{nearest}`? If it is new or your own, declare it with a MachineFamily")
            }
            None if with_microarchitectures => {
                "name a family such as c6i, n2 or Dads_v5, a CPU such as icelake, or declare this one with a MachineFamily"
                    .to_owned()
            }
            None => "name a family such as c6i, n2 or Dads_v5, or declare this one with a MachineFamily".to_owned(),
        }
    }
}

/// Splits `gcp/c3` into its cloud and its name. A name with no slash has no cloud.
fn split_cloud(text: &str) -> Result<(Option<Cloud>, &str), InvalidValue> {
    let Some((prefix, name)) = text.split_once('/') else { return Ok((None, text)) };
    match Cloud::ALL.into_iter().find(|cloud| cloud.name().eq_ignore_ascii_case(prefix)) {
        Some(cloud) => Ok((Some(cloud), name)),
        None => Err(error(
            format!("`{}` does not start with a cloud or an architecture", shortened(text, 60)),
            "write aws/, gcp/ or azure/ before a family, or amd64/ or arm64/ before a score",
        )),
    }
}
