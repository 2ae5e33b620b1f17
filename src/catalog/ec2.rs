//! EC2's DescribeInstanceTypes, read into an overlay.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::overlay::{FamilyEntry, Overlay, OverlayError, TypeEntry};
use super::{Arch, Catalog, Cloud, MachineType};
use crate::k8s::{Name, from_json};

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("this is not JSON ({0}); run `aws ec2 describe-instance-types --output json`")]
    NotJson(serde_json::Error),
    #[error("this lists no instance types; import the output of `aws ec2 describe-instance-types --output json`")]
    Empty,
    #[error(transparent)]
    Overlay(#[from] OverlayError),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstanceTypesPage {
    #[serde(default)]
    instance_types: Vec<Description>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description {
    instance_type: Name,
    #[serde(default)]
    processor_info: Processor,
    #[serde(default)]
    v_cpu_info: Vcpus,
    memory_info: Option<Memory>,
    gpu_info: Option<GpuInfo>,
    #[serde(default)]
    network_info: Network,
    burstable_performance_supported: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Processor {
    supported_architectures: Vec<Name>,
    sustained_clock_speed_in_ghz: Option<f64>,
    manufacturer: Option<Name>,
}

#[derive(Default, Deserialize)]
struct Vcpus {
    #[serde(rename = "DefaultVCpus")]
    vcpus: Option<u32>,
    #[serde(rename = "DefaultCores")]
    cores: Option<u32>,
    #[serde(rename = "DefaultThreadsPerCore")]
    threads_per_core: Option<u8>,
}

#[derive(Deserialize)]
struct Memory {
    #[serde(rename = "SizeInMiB")]
    mib: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct GpuInfo {
    gpus: Vec<GpuDeviceInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct GpuDeviceInfo {
    count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Network {
    default_network_card_index: usize,
    network_cards: Vec<Network>,
    maximum_network_interfaces: Option<u32>,
    ipv4_addresses_per_interface: Option<u32>,
}

impl Network {
    /// The most pods that get an address on this type. Each interface on the default card keeps one address for itself,
    /// and two more pods fit because they use the host's network.
    fn max_pods(&self) -> Option<u32> {
        let card = self.network_cards.get(self.default_network_card_index).unwrap_or(self);
        card.maximum_network_interfaces?.checked_mul(self.ipv4_addresses_per_interface?.checked_sub(1)?)?.checked_add(2)
    }
}

impl Description {
    fn family(&self) -> Name {
        self.instance_type.split('.').next().unwrap_or_default().into()
    }

    fn type_entry(&self) -> TypeEntry {
        let (vcpus, ghz) =
            (self.v_cpu_info.vcpus, self.processor_info.sustained_clock_speed_in_ghz.filter(|ghz| *ghz > 0.0));
        // EC2 gives a fraction of a GPU a count of zero. The total is then left unknown, since zero would mean no GPU.
        let mut gpus = self.gpu_info.iter().flat_map(|info| &info.gpus);
        TypeEntry {
            cloud: Cloud::Aws,
            name: self.instance_type.clone(),
            family: self.family(),
            vcpus,
            cores: self.v_cpu_info.cores,
            ghz,
            ticks: MachineType { vcpus, ghz, ..MachineType::default() }.ticks(),
            memory_mib: self.memory_info.as_ref().map(|memory| memory.mib),
            gpus: gpus.try_fold(0_u32, |total, gpu| total.checked_add(gpu.count).filter(|_| gpu.count > 0)),
            max_pods: self.network_info.max_pods(),
            usd_per_hour: None,
        }
    }

    fn family_entry(&self) -> FamilyEntry {
        let supports = |prefix| self.processor_info.supported_architectures.iter().any(|arch| arch.starts_with(prefix));
        FamilyEntry {
            cloud: Cloud::Aws,
            name: self.family(),
            arch: supports("arm64").then_some(Arch::Arm64).or(supports("x86_64").then_some(Arch::Amd64)),
            vendor: self.processor_info.manufacturer.as_ref().map(|maker| maker.to_lowercase().into()),
            threads_per_core: self.v_cpu_info.threads_per_core,
            burstable: self.burstable_performance_supported,
            ..FamilyEntry::default()
        }
    }
}

/// Reads one or more answers of DescribeInstanceTypes, written one after another. Every type gets an entry. A family
/// gets one, with no score, only if `known` lacks it.
pub fn import(json: &str, known: &Catalog) -> Result<Overlay, ImportError> {
    let mut descriptions = BTreeMap::new();
    for answer in serde_json::Deserializer::from_str(json).into_iter::<&serde_json::value::RawValue>() {
        // `--query InstanceTypes` leaves a bare list.
        let answer = answer.map_err(ImportError::NotJson)?.get();
        let listed = if answer.starts_with('[') {
            from_json(answer)
        } else {
            from_json(answer).map(|page: InstanceTypesPage| page.instance_types)
        };
        descriptions
            .extend(listed.map_err(OverlayError::from)?.into_iter().map(|entry| (entry.instance_type.clone(), entry)));
    }
    if descriptions.is_empty() {
        return Err(ImportError::Empty);
    }
    let mut families: BTreeMap<Name, FamilyEntry> = BTreeMap::new();
    for description in descriptions.values().filter(|entry| known.family(Cloud::Aws, &entry.family()).is_none()) {
        // A size with one vCPU has one thread per core whatever its CPU, so the family takes the largest figure.
        let family = families.entry(description.family()).or_insert_with(|| description.family_entry());
        family.threads_per_core = family.threads_per_core.max(description.v_cpu_info.threads_per_core);
    }
    let types = descriptions.values().map(Description::type_entry).collect();
    let overlay = Overlay::new("EC2 DescribeInstanceTypes", families.into_values().collect(), types);
    // An overlay that could not be loaded later is refused now.
    overlay.apply(known, "")?;
    Ok(overlay)
}
