//! Self-managed certificates.

use base64::prelude::*;
use serde_json::json;

use super::{Traffic, apply, installed, job, queue};
use crate::{
    harness::{Kubectl, NAMESPACE, REGISTRATIONS, Replica, await_enforcing, eventually, items},
    serving::client::Client,
};

const SECRET: &str = "secret/flavorguard-tls";

fn stored(kubectl: &Kubectl, key: &str) -> Result<String, String> {
    let encoded = kubectl.run(&format!("get {SECRET} -o jsonpath={{.data.{}}}", key.replace('.', "\\."))).result()?;
    Ok(String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap())
}

/// Waits until every webhook trusts the Secret's CAs and every replica serves its pair, and returns that certificate.
fn await_agreement(kubectl: &Kubectl, replicas: &[Replica]) -> String {
    eventually("the Secret, the registrations and the replicas to agree", || {
        let (bundle, certificate) = (stored(kubectl, "ca.crt")?, stored(kubectl, "tls.crt")?);
        let registrations = kubectl.get(&REGISTRATIONS.join(" "));
        let webhooks: Vec<_> = items(&registrations["items"]).iter().flat_map(|one| items(&one["webhooks"])).collect();
        assert!(!webhooks.is_empty(), "{registrations}");
        if !webhooks.iter().all(|webhook| webhook["clientConfig"]["caBundle"] == BASE64_STANDARD.encode(&bundle)) {
            return Err("a caBundle differs".into());
        }
        replicas.iter().try_for_each(|replica| Client::new(replica.address(), &bundle).is_served(&certificate))?;
        Ok(certificate)
    })
}

#[test]
fn replicas_that_start_together_agree_and_no_change_of_certificate_fails_a_request() {
    let (plane, installation) = installed();
    let kubectl = plane.kubectl.in_namespace(NAMESPACE);
    let mut replicas = [(); 3].map(|()| installation.spawn(&plane, &[]));
    replicas.iter_mut().for_each(Replica::await_ready);
    let mut certificate = await_agreement(&kubectl, &replicas);
    let writes: usize = replicas.iter().map(|one| one.process.log().matches("certificates stored").count()).sum();
    assert_eq!(writes, 1);

    await_enforcing(&plane.kubectl);
    apply(&plane.kubectl, &queue("v1beta2", "batch", "c6i"));
    let traffic = Traffic::start(&plane.kubectl, &job("batch"));
    // A renewal, a change of CA, and the loss of the whole Secret.
    for (key, trusted_cas) in [(Some("tls.crt"), 1), (Some("ca.key"), 2), (None, 3)] {
        match key {
            Some(key) => kubectl.patch(SECRET, &json!({"data": {key: null}})).accepted(),
            None => kubectl.run(&format!("delete --wait=false {SECRET}")).accepted(),
        };
        certificate = eventually("a new certificate", || {
            Some(await_agreement(&kubectl, &replicas)).filter(|new| *new != certificate).ok_or("it is the same".into())
        });
        assert_eq!(stored(&kubectl, "ca.crt").unwrap().matches("BEGIN CERTIFICATE").count(), trusted_cas);
        traffic.await_more();
    }
    assert_eq!(traffic.finish(), [""; 0]);

    for registration in REGISTRATIONS {
        kubectl.patch(registration, &json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])).accepted();
    }
    assert_eq!(await_agreement(&kubectl, &replicas), certificate);
}
