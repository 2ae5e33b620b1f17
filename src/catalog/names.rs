//! How each cloud builds a type's name, for the sizes that no table lists.

use super::Cloud;
use crate::k8s::Name;

const HYPERPOD_PREFIX: &str = "ml.";

/// The cloud and family that a type's name follows: `c6i.96xlarge`, `n2-custom-4-8192`, `Standard_D4ads_v5`.
pub fn family_of_type(name: &str) -> Option<(Cloud, Name)> {
    if let Some((_, size)) = name.split_once('_').filter(|(tier, _)| tier.eq_ignore_ascii_case("Standard")) {
        return Some((Cloud::Azure, azure_series(size)));
    }
    if let Some((family, size)) = name.split_once('.') {
        let is_aws_size = size.ends_with("large")
            || size.starts_with("metal")
            || ["medium", "small", "micro", "nano"].contains(&size);
        return (is_aws_size && !size.contains('.')).then(|| (Cloud::Aws, family.into()));
    }
    let mut parts = name.split('-');
    let (family, shape, count) = (parts.next()?, parts.next()?, parts.next()?);
    let has_vcpu_count = count.starts_with(|c: char| c.is_ascii_digit());
    if !has_vcpu_count {
        None
    } else if family == "custom" {
        // N1's custom shapes are the only ones whose names leave out the family.
        Some((Cloud::Gcp, "n1".into()))
    } else {
        shape.bytes().all(|byte| byte.is_ascii_lowercase()).then(|| (Cloud::Gcp, family.into()))
    }
}

/// The EC2 type behind one of SageMaker HyperPod's: `c6i.large` for `ml.c6i.large`.
pub(super) fn ec2_type(name: &str) -> Option<&str> {
    name.strip_prefix(HYPERPOD_PREFIX)
}

pub fn is_hyperpod_type(name: &str) -> bool {
    ec2_type(name).is_some()
}

/// SageMaker HyperPod's name for an EC2 type.
pub fn hyperpod_type(ec2_type: &str) -> Name {
    smol_str::format_smolstr!("{HYPERPOD_PREFIX}{ec2_type}")
}

/// A name in lower case and without punctuation, in which `AVX-512_VNNI` equals `avx512vnni`.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '-' | '_' | '.' | '/' | ' ')).flat_map(char::to_lowercase).collect()
}

/// The listed shared-core type that a custom one is made from: `e2-medium` for `e2-custom-medium-8192`.
pub fn shared_core_type(name: &str) -> Option<&'static str> {
    let shape = name.strip_prefix("e2-custom-")?.split('-').next()?;
    ["e2-micro", "e2-small", "e2-medium"].into_iter().find(|listed| listed.strip_prefix("e2-") == Some(shape))
}

/// The series of an Azure size, which is the letters of its first part followed by its version: `Eads_v5` for
/// `E8-2ads_v5`.
fn azure_series(size: &str) -> Name {
    let mut parts = size.split('_');
    let letters = parts.next().unwrap_or_default().chars().filter(char::is_ascii_alphabetic);
    let version = parts.find(|part| part.strip_prefix(['v', 'V']).is_some_and(|number| number.parse::<u8>().is_ok()));
    letters.chain(version.into_iter().flat_map(|version| "_".chars().chain(version.chars()))).collect()
}

/// The letters that open a family's name: `c` for c6i, `inf` for inf2, `D` for Dads_v5.
pub fn category(cloud: Cloud, family: &str) -> &str {
    let letters = family.bytes().take_while(u8::is_ascii_alphabetic).count();
    &family[..if cloud == Cloud::Azure { letters.min(1) } else { letters }]
}

/// A family's generation as Karpenter labels it: 6 for c6i, 1 for u-6tb1, 5 for Dads_v5, and 1 for an Azure series with
/// no version.
pub fn generation(cloud: Cloud, family: &str) -> Option<&str> {
    if cloud == Cloud::Azure {
        return Some(family.rsplit_once("_v").map_or("1", |(_, version)| version));
    }
    let rest = family.strip_prefix(category(cloud, family))?;
    // In a high-memory family such as u-6tb1, the generation follows the amount of memory.
    let rest = if rest.starts_with('-') { rest.split_once("tb")?.1 } else { rest };
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    (digits > 0).then(|| &rest[..digits])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;

    #[test]
    fn naming_rules_give_every_listed_type_its_listed_family() {
        let catalog = Catalog::builtin();
        let named: Vec<_> = catalog.types().filter_map(|(_, size)| Some((size, family_of_type(&size.name)?))).collect();
        assert!(named.len() > 3300);
        for (size, family) in named {
            assert_eq!(family, (size.cloud, size.family.clone()), "{}", size.name);
        }
    }

    #[test]
    fn unlisted_sizes_join_their_family() {
        let catalog = Catalog::builtin();
        let cases = [
            ("c6i.96xlarge", Some("c6i")),
            ("n2-custom-4-8192", Some("n2")),
            ("n2-custom-4-65536-ext", Some("n2")),
            ("custom-4-8192", Some("n1")),
            ("Standard_D192ads_v5", Some("Dads_v5")),
            ("standard_d4s_v5", Some("Ds_v5")),
            ("STANDARD_D192ADS_V5", Some("Dads_v5")),
            ("ml.c6i.8xlarge", Some("c6i")),
            ("ml.c6i.96xlarge", Some("c6i")),
            ("ecs.c6.large", None),
            ("c99.large", None),
            ("c6i.rack", None),
            ("k3s", None),
        ];
        for (name, family) in cases {
            assert_eq!(catalog.machine(name).map(|machine| machine.family.name.as_str()), family, "{name}");
        }
        assert!(catalog.machine("e2-custom-medium-8192").unwrap().size.unwrap().is_shared_core());
    }
}
