//! Kueue's own settings, as far as they decide which jobs it manages and what it counts against quota.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::k8s::{FieldPath, Map, Metadata, Name, ParseError, Quantity, Selector, from_json, or_default};

pub const CONFIGURATION_GROUP: &str = "config.kueue.x-k8s.io";
/// The key under which Kueue's manifests and its chart keep the Configuration in a ConfigMap.
const CONFIG_MAP_KEY: &str = "controller_manager_config.yaml";

/// A Configuration of any API version. A field that is left out has Kueue's default.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Configuration {
    /// A Configuration has no metadata, so this is always empty.
    #[serde(skip)]
    pub metadata: Metadata,
    api_version: Name,
    /// The namespace that Kueue runs in.
    pub namespace: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    pub manage_jobs_without_queue_name: bool,
    /// Without one, Kueue manages every namespace but `kube-system` and its own.
    pub managed_jobs_namespace_selector: Option<Selector>,
    #[serde(deserialize_with = "or_default")]
    integrations: Integrations,
    #[serde(deserialize_with = "or_default")]
    resources: Resources,
    feature_gates: Map<bool>,
    fair_sharing: Option<Switch>,
    admission_fair_sharing: Option<IgnoredAny>,
    wait_for_pods_ready: Option<Switch>,
    #[serde(skip)]
    index: ResourceIndex,
}

/// Finds the entries of [`Resources`] by name. They are given as positions in their lists.
#[derive(Clone, Debug, Default, PartialEq)]
struct ResourceIndex {
    transformations_by_input: HashMap<Name, Vec<usize>>,
    mapping_by_class: HashMap<Name, usize>,
    /// The outputs of the transformations, and the names of the mappings.
    derived: HashSet<Name>,
}

impl ResourceIndex {
    fn new(resources: &Resources) -> Self {
        let mut index = Self::default();
        for (position, transformation) in resources.transformations.iter().enumerate() {
            index.transformations_by_input.entry(transformation.input.clone()).or_default().push(position);
            index.derived.extend(transformation.outputs.keys().cloned());
        }
        for (position, mapping) in resources.device_class_mappings.iter().enumerate() {
            for class in &mapping.device_class_names {
                index.mapping_by_class.entry(class.clone()).or_insert(position);
            }
            index.derived.insert(mapping.name.clone());
        }
        index
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Integrations {
    #[serde(deserialize_with = "or_default")]
    frameworks: Vec<Name>,
    /// Each is written as `Kind.version.group`.
    #[serde(deserialize_with = "or_default")]
    external_frameworks: Vec<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resources {
    quota_check_strategy: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    exclude_resource_prefixes: Vec<Name>,
    #[serde(deserialize_with = "or_default")]
    transformations: Vec<Transformation>,
    #[serde(deserialize_with = "or_default")]
    device_class_mappings: Vec<DeviceClassMapping>,
}

/// Turns a request for `input` into requests for other resources.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Transformation {
    pub input: Name,
    strategy: Option<Name>,
    multiply_by: Option<Name>,
    /// How much of each resource one unit of the input comes to.
    pub outputs: Map<Quantity>,
}

/// Counts the devices of some DeviceClasses as the resource `name`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClassMapping {
    pub name: Name,
    #[serde(deserialize_with = "or_default")]
    device_class_names: Vec<Name>,
    #[serde(deserialize_with = "or_default")]
    sources: Vec<IgnoredAny>,
}

impl DeviceClassMapping {
    /// Whether each device counts as one. Otherwise it counts as an amount that its driver publishes, such as memory.
    pub fn counts_devices(&self) -> bool {
        self.sources.is_empty()
    }
}

/// A section that v1beta1 turns on with `enable`, and later versions by having it at all.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Switch {
    enable: Option<bool>,
    block_admission: Option<bool>,
}

/// A bare Configuration, or a ConfigMap. The API server leaves the kind out of the items of a list.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Holder {
    kind: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    data: BTreeMap<String, String>,
}

impl Configuration {
    /// Reads a bare Configuration, or the ConfigMap that holds one.
    pub fn parse(json: &str) -> Result<Self, ParseError> {
        let configuration = Self::read(json)?;
        Ok(Self { index: ResourceIndex::new(&configuration.resources), ..configuration })
    }

    fn read(json: &str) -> Result<Self, ParseError> {
        let Holder { kind, data } = from_json(json)?;
        if kind.is_some_and(|kind| kind == "Configuration") {
            return from_json(json);
        }
        let by_content = || data.iter().find(|(_, text)| text.contains(CONFIGURATION_GROUP));
        let Some((key, text)) = data.get_key_value(CONFIG_MAP_KEY).or_else(by_content) else {
            let message = format!("there is no `{CONFIG_MAP_KEY}`, and no other key holds Kueue's Configuration");
            return Err(ParseError { field: FieldPath::new("data"), message });
        };
        let field = FieldPath::new("data").key(key);
        let fault = |message: &str| ParseError { field: field.clone(), message: message.to_owned() };
        let document: Value = serde_saphyr::from_str(text).map_err(|_| fault("this is not one YAML document"))?;
        if document["kind"] != "Configuration" {
            return Err(fault("this does not have `kind: Configuration`"));
        }
        from_json(&document.to_string()).map_err(|error| error.under(&field))
    }

    /// Whether a feature gate is on. Gates that are set on Kueue's command line cannot be seen here.
    pub fn has_feature(&self, gate: &str, by_default: bool) -> bool {
        self.feature_gates.get(gate).copied().unwrap_or(by_default)
    }

    /// Whether Kueue's own integration of this name, such as `batch/job`, is on.
    pub fn has_integration(&self, name: &str) -> bool {
        /// These queue Pods, and so turn the `pod` integration on with them.
        const OVER_PODS: [&str; 3] = ["deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"];
        let frameworks = &self.integrations.frameworks;
        if frameworks.is_empty() {
            return name == "batch/job";
        }
        frameworks.iter().any(|listed| listed == name || (name == "pod" && OVER_PODS.contains(&listed.as_str())))
    }

    /// Whether a controller outside Kueue makes the Workloads of this kind.
    pub fn has_external_integration(&self, group: &str, kind: &str) -> bool {
        self.integrations.external_frameworks.iter().any(|listed| {
            let mut parts = listed.splitn(3, '.');
            parts.next() == Some(kind) && parts.nth(1).unwrap_or_default() == group
        })
    }

    /// Whether Kueue leaves a resource that a queue does not cover uncounted, instead of keeping the job waiting.
    pub fn ignores_uncovered_resources(&self) -> bool {
        self.resources.quota_check_strategy.as_deref() == Some("IgnoreUndeclared")
            && self.has_feature("QuotaCheckStrategy", true)
    }

    pub fn excludes(&self, resource: &str) -> bool {
        self.resources.exclude_resource_prefixes.iter().any(|prefix| resource.starts_with(prefix.as_str()))
    }

    /// The transformations whose input is among `requests`, in the order in which they are written.
    pub fn transformations_of(&self, requests: &Map<Quantity>) -> impl Iterator<Item = &Transformation> {
        let mut positions: Vec<usize> = requests.keys().flat_map(|input| self.transforming(input)).copied().collect();
        positions.sort_unstable();
        positions.into_iter().map(|position| &self.resources.transformations[position])
    }

    fn transforming(&self, input: &str) -> &[usize] {
        self.index.transformations_by_input.get(input).map_or(&[], Vec::as_slice)
    }

    /// Whether Kueue works `resource` out from other requests or from device claims.
    pub fn derives(&self, resource: &str) -> bool {
        self.index.derived.contains(resource)
    }

    /// Whether a request for `resource` is itself held to quota, and is neither excluded nor replaced by others.
    pub fn counts(&self, resource: &str) -> bool {
        let replaces = |at: &usize| self.resources.transformations[*at].strategy.as_deref() == Some("Replace");
        !self.excludes(resource) && !self.transforming(resource).iter().any(replaces)
    }

    pub fn device_class_mappings(&self) -> &[DeviceClassMapping] {
        &self.resources.device_class_mappings
    }

    pub fn mapping_of(&self, device_class: &str) -> Option<&DeviceClassMapping> {
        self.device_class_mappings().get(*self.index.mapping_by_class.get(device_class)?)
    }

    /// What Kueue makes of one pod's requests: it drops the excluded ones, and then transforms the rest. Requests of
    /// zero are kept, since they still get a flavor.
    pub fn transformed(&self, requests: &Map<Quantity>) -> BTreeMap<Name, Quantity> {
        let included = |resource: &str| requests.get(resource).copied().filter(|_| !self.excludes(resource));
        let mut counted: BTreeMap<Name, Quantity> = BTreeMap::new();
        for Transformation { input, multiply_by, outputs, .. } in self.transformations_of(requests) {
            let Some(amount) = included(input) else { continue };
            let amount = multiply_by.as_deref().and_then(included).map_or(amount, |factor| amount.times(factor));
            for (output, factor) in outputs.iter() {
                let total = counted.entry(output.clone()).or_default();
                *total = *total + amount.times(*factor);
            }
        }
        // A negative factor is an allowance. It offsets other outputs, and never what the pod requests itself.
        counted.values_mut().for_each(|total| *total = Quantity::ZERO.max(*total));
        for (resource, amount) in requests.iter().filter(|(resource, _)| self.counts(resource)) {
            let total = counted.entry(resource.clone()).or_default();
            *total = *total + *amount;
        }
        counted
    }

    pub fn has_fair_sharing(&self) -> bool {
        self.if_enabled(self.fair_sharing.as_ref()).is_some()
    }

    pub fn has_admission_fair_sharing(&self) -> bool {
        self.admission_fair_sharing.is_some()
    }

    /// Whether Kueue admits nothing while an admitted workload's pods are not all ready.
    pub fn blocks_admission_until_pods_are_ready(&self) -> bool {
        let wait = self.if_enabled(self.wait_for_pods_ready.as_ref());
        wait.is_some_and(|wait| wait.block_admission.unwrap_or(self.is_v1beta1()))
            && !self.has_feature("DisableWaitForPodsReady", false)
    }

    fn if_enabled<'s>(&self, section: Option<&'s Switch>) -> Option<&'s Switch> {
        section.filter(|section| section.enable.unwrap_or(!self.is_v1beta1()))
    }

    fn is_v1beta1(&self) -> bool {
        self.api_version.ends_with("/v1beta1")
    }
}
