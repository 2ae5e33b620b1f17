//! Helm, with flavorguard's chart.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;

use super::{Kubectl, NAMESPACE, Outcome, documents, optional_tool, project};

#[derive(Clone)]
pub struct Helm {
    program: PathBuf,
    chart: PathBuf,
    kubeconfig: PathBuf,
}

impl Helm {
    /// A Helm that knows no cluster, and can only render.
    pub fn find() -> Self {
        Self { program: optional_tool("helm"), chart: project("charts/flavorguard"), kubeconfig: "/dev/null".into() }
    }

    pub fn on(kubectl: &Kubectl) -> Self {
        Self { kubeconfig: kubectl.kubeconfig().into(), ..Self::find() }
    }

    pub fn with_chart(&self, chart: PathBuf) -> Self {
        Self { chart, ..self.clone() }
    }

    fn command(&self, namespace: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.env("KUBECONFIG", &self.kubeconfig).args(["--namespace", namespace]);
        command
    }

    /// `helm ARGS flavorguard CHART` with these values.
    pub fn run(&self, args: &[&str], namespace: &str, values: &Value) -> Outcome {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, values.to_string()).unwrap();
        let mut command = self.command(namespace);
        Outcome::of(command.args(args).arg("flavorguard").arg(&self.chart).arg("--values").arg(file.path()))
    }

    pub fn uninstall(&self) -> Outcome {
        Outcome::of(self.command(NAMESPACE).args(["uninstall", "flavorguard"]))
    }

    pub fn template(&self, namespace: &str, values: &Value) -> Outcome {
        self.run(&["template", "--kube-version=1.34.0"], namespace, values)
    }

    /// The objects that stay installed. Hooks are left out.
    pub fn objects(&self, values: &Value) -> Vec<Value> {
        let rendered = self.run(&["template", "--kube-version=1.34.0", "--no-hooks"], NAMESPACE, values);
        documents(&rendered.accepted().stdout)
    }
}
