//! The image under Docker, confined and configured as a kubelet would do it for the Deployment in `manifests/`.

use std::{
    env, fs,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use base64::prelude::*;
use serde_json::Value;

use super::{NAMESPACE, Sandbox, balancer::Endpoint, items, render};

/// The image to test, which `make e2e-image` builds.
pub fn image() -> Option<String> {
    env::var("E2E_IMAGE").ok().filter(|image| !image.is_empty())
}

/// Removes its container when dropped or when the test process ends, which killing `docker run` would not do.
pub struct Container {
    janitor: Child,
}

impl Container {
    /// The command that runs a replica at `endpoint`, with the credentials in `kubeconfig` mounted as a Pod's are.
    pub fn prepare(image: &str, sandbox: &Sandbox, kubeconfig: &Path, endpoint: Endpoint) -> (Self, Command) {
        let name = format!("flavorguard-e2e-{}-{}", std::process::id(), endpoint.https.port());
        let config: Value = serde_json::from_slice(&fs::read(kubeconfig).unwrap()).unwrap();
        let text = |pointer| config.pointer(pointer).unwrap().as_str().unwrap();
        let authority = BASE64_STANDARD.decode(text("/clusters/0/cluster/certificate-authority-data")).unwrap();
        let (_, api_port) = text("/clusters/0/cluster/server").rsplit_once(':').unwrap();
        sandbox.write("account/ca.crt", authority);
        sandbox.write("account/token", text("/users/0/user/token"));
        sandbox.write("account/namespace", NAMESPACE);

        let deployment = render("manifests").into_iter().find(|object| object["kind"] == "Deployment").unwrap();
        let spec = &deployment["spec"]["template"]["spec"]["containers"][0];
        // Docker's units are binary too, and spelled without the i.
        let memory = spec["resources"]["limits"]["memory"].as_str().unwrap().trim_end_matches('i');
        let args = items(&spec["args"]).iter().map(|arg| match arg.as_str().unwrap() {
            arg if arg.starts_with("--listen=") => format!("--listen={}", endpoint.https),
            arg if arg.starts_with("--ops-listen=") => format!("--ops-listen={}", endpoint.ops),
            arg => arg.to_owned(),
        });

        let mut command = Command::new("docker");
        command.args(["run", "--name", &name, "--network=host", "--memory", memory]);
        command.args(["--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]);
        command.args(["--env=KUBERNETES_SERVICE_HOST=127.0.0.1", &format!("--env=KUBERNETES_SERVICE_PORT={api_port}")]);
        command.arg(format!("--env=POD_NAMESPACE={NAMESPACE}"));
        let account = sandbox.path("account");
        command.arg(format!("--volume={}:/var/run/secrets/kubernetes.io/serviceaccount:ro", account.display()));
        command.arg(image).args(args);

        let mut janitor = Command::new("sh");
        janitor.args(["-c", r#"read -r _; docker rm --force "$1""#, "janitor", &name]).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        (Self { janitor }, command)
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = self.janitor.wait();
    }
}
