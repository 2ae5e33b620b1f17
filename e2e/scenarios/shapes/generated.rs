//! Seeded objects of each of Kueue's configuration kinds: a valid one that sets every field, with a few random edits.

use fastrand::Rng;
use serde_json::{Value, json};

/// Values for an edit to put in, of every type, and on both sides of what Kubernetes and Kueue allow.
fn values() -> Vec<Value> {
    let words = "a A a.b a_b a/b a/b/c a,b -a 0 1 -1 1n 2n 0.5 64Gi 64GB 1e3 cpu memory spot None Hold Never Any Borrow \
        Preempt MayStopSearch TryNextFlavor LowerPriority StrictFIFO In NotIn Exists DoesNotExist Equal Gt NoSchedule \
        NoExecute Path kubernetes.io/hostname 2026-01-02T03:04:05Z";
    let mut values = Vec::from_iter(words.split(' ').map(Value::from));
    values.extend([63, 64, 253, 254, 256, 257, 317].map(|length| "a".repeat(length).into()));
    values.extend([json!(""), json!(""), json!(" 1"), json!(0), json!(-1), json!(7), json!(0.5), json!(i32::MAX)]);
    values.extend([json!(true), json!(null), json!([]), json!({}), json!(["a"]), json!({"a": "b"})]);
    values
}

/// Returns each kind with its fields beside `metadata`.
fn valid(version: &str) -> Vec<(&'static str, Value)> {
    let is_old = version == "v1beta1";
    let quota = |name, amount| json!({"name": name, "nominalQuota": amount, "borrowingLimit": 1, "lendingLimit": "1"});
    let flavor = |name| json!({"name": name, "resources": [quota("cpu", json!(8)), quota("memory", json!("8Gi"))]});
    let groups = json!([
        {"coveredResources": ["cpu", "memory"], "flavors": [flavor("spot"), flavor("reserved")]},
        {"coveredResources": ["pods"], "flavors": [{"name": "any", "resources": [{"name": "pods", "nominalQuota": 9}]}]},
    ]);
    let mut queue = json!({
        (if is_old { "cohort" } else { "cohortName" }): "all",
        "resourceGroups": groups,
        "namespaceSelector": {
            "matchLabels": {"team": "a"},
            "matchExpressions": [{"key": "tier", "operator": "In", "values": ["a"]}, {"key": "b", "operator": "Exists"}],
        },
        "queueingStrategy": "BestEffortFIFO",
        "flavorFungibility":
            {"whenCanBorrow": "TryNextFlavor", "whenCanPreempt": "TryNextFlavor", "preference": "BorrowingOverPreemption"},
        "preemption": {
            "reclaimWithinCohort": "Any",
            "withinClusterQueue": "Never",
            "borrowWithinCohort": {"policy": "LowerPriority", "maxPriorityThreshold": 5},
        },
        "admissionChecksStrategy": {"admissionChecks": [{"name": "first", "onFlavors": ["spot"]}, {"name": "second"}]},
        "admissionScope": {"admissionMode": "NoAdmissionFairSharing"},
        "stopPolicy": "None",
        "fairSharing": {"weight": "2"},
    });
    if !is_old {
        let migration = json!({"mode": "TryPreferredFlavors", "constraints": {"lastAcceptableFlavorName": "spot"}});
        queue["concurrentAdmissionPolicy"] = json!({"migration": migration});
    }
    let flavor = json!({
        "nodeLabels": {"pool": "a"},
        "nodeTaints": [
            {"key": "a", "value": "b", "effect": "NoSchedule"},
            {"key": "a", "effect": "NoExecute", "timeAdded": "2026-01-02T03:04:05Z"},
        ],
        "tolerations": [
            {"key": "a", "operator": "Equal", "value": "b", "effect": "NoExecute", "tolerationSeconds": 5},
            {"key": "c", "operator": "Exists"},
        ],
        "topologyName": "racks",
    });
    let parameters = json!({"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "workers"});
    let provisioning = json!({
        "provisioningClassName": "queued.example.com",
        "parameters": {"seconds": "60"},
        "managedResources": ["cpu"],
        "retryStrategy": {"backoffLimitCount": 2, "backoffBaseSeconds": 10, "backoffMaxSeconds": 60},
        "podSetUpdates": {"nodeSelector": [{"key": "example.com/request", "valueFromProvisioningClassDetail": "Id"}]},
        "podSetMergePolicy": "IdenticalPodTemplates",
    });
    let source = json!({"kubeConfig": {"location": "east", "locationType": "Secret"}});
    let specs = [
        ("ClusterQueue", queue.clone()),
        ("ClusterQueue", queue.clone()),
        ("ClusterQueue", queue),
        ("ResourceFlavor", flavor.clone()),
        ("ResourceFlavor", flavor),
        ("Cohort", json!({"parentName": "all", "resourceGroups": groups, "fairSharing": {"weight": 2}})),
        ("LocalQueue", json!({"clusterQueue": "batch", "stopPolicy": "Hold", "fairSharing": {"weight": 2}})),
        ("Topology", json!({"levels": [{"nodeLabel": "example.com/rack"}, {"nodeLabel": "kubernetes.io/hostname"}]})),
        ("AdmissionCheck", json!({"controllerName": "example.com/check", "parameters": parameters})),
        ("ProvisioningRequestConfig", provisioning),
        ("MultiKueueConfig", json!({"clusters": ["east", "west"]})),
        ("MultiKueueCluster", if is_old { source } else { json!({"clusterSource": source}) }),
    ];
    let priority = ("WorkloadPriorityClass", json!({"value": 100, "description": "urgent"}));
    specs.into_iter().map(|(kind, spec)| (kind, json!({"spec": spec}))).chain([priority]).collect()
}

/// Returns the JSON pointer of every value within `value`.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.replace('/', "~1"), value)).collect(),
        Value::Array(entries) => entries.iter().enumerate().map(|(index, value)| (index.to_string(), value)).collect(),
        _ => Vec::new(),
    };
    let below = |(key, child): (String, &Value)| {
        let pointer = format!("{at}/{key}");
        pointers(child, &pointer).into_iter().chain([pointer])
    };
    children.into_iter().flat_map(below).collect()
}

/// Makes the first text in `value` differ from that of its copies.
fn number(value: &mut Value, index: usize) {
    match value {
        Value::String(text) => text.push_str(&index.to_string()),
        Value::Object(fields) => fields.values_mut().take(1).for_each(|first| number(first, index)),
        _ => {}
    }
}

/// Edits one random value, and returns what was done.
fn edit(object: &mut Value, values: &[Value], random: &mut Rng) -> String {
    let Some(pointer) = random.choice(pointers(object, "")) else { return String::new() };
    let (any, size) =
        (random.choice(values).unwrap().clone(), random.choice([8, 9, 16, 17, 20, 21, 64, 65, 101]).unwrap());
    let target = object.pointer_mut(&pointer).unwrap();
    let done = match (&mut *target, random.u8(..5)) {
        (Value::Object(fields), 0 | 1) if !fields.is_empty() => {
            let key = fields.keys().nth(random.usize(..fields.len())).unwrap().clone();
            fields.shift_remove(&key);
            format!("lost {key}")
        }
        (Value::Object(fields), 2) => {
            let key = random.choice(["owner", "name", "value", "cohort", "not a key", "nominalquota"]).unwrap();
            fields.insert(key.to_owned(), "a".into());
            format!("gained {key}")
        }
        (Value::Object(fields), 3) if fields.len() == 1 => {
            fields.extend((1..size).map(|index| (format!("k{index}"), "a".into())));
            format!("grew to {size}")
        }
        (Value::Array(entries), 0) if !entries.is_empty() => {
            entries.push(entries[0].clone());
            "repeated its first entry".to_owned()
        }
        (Value::Array(entries), 1) => {
            entries.reverse();
            "was reversed".to_owned()
        }
        (Value::Array(entries), 2) => format!("lost {}", entries.pop().unwrap_or_default()),
        (Value::Array(entries), 3) if !entries.is_empty() => {
            for index in entries.len()..size {
                entries.insert(0, entries[entries.len() - 1].clone());
                number(&mut entries[0], index);
            }
            format!("grew to {size}")
        }
        _ => {
            *target = any;
            format!("became {target}")
        }
    };
    format!("{pointer} {done}")
}

/// Returns `count` objects, each with a description of its edits. They have no names yet.
pub fn objects(seed: u64, count: usize) -> Vec<(String, Value)> {
    let (mut random, values) = (Rng::with_seed(seed), values());
    let one = |_| {
        let version = random.choice(["v1beta1", "v1beta2"]).unwrap();
        let (kind, mut object) = random.choice(valid(version)).unwrap();
        let mut metadata = json!({"labels": {"team": "a"}, "annotations": {"note": "a"}});
        let edited = if random.u8(..12) == 0 { &mut metadata } else { &mut object };
        let edits =
            Vec::from_iter((0..random.choice([1, 1, 1, 2]).unwrap()).map(|_| edit(edited, &values, &mut random)));
        object["apiVersion"] = format!("kueue.x-k8s.io/{version}").into();
        object["kind"] = kind.into();
        object["metadata"] = metadata;
        (format!("{version}, where {}", edits.join(" and ")), object)
    };
    (0..count).map(one).collect()
}
