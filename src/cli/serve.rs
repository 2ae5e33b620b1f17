//! `serve`: the admission webhook.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use rustls::pki_types::DnsName;

use super::options::EngineArgs;
use super::output;
use crate::certs::SuppliedPair;
use crate::input::{self, LoadOptions, Purpose};
use crate::k8s::Quantity;
use crate::server::{self, Config};
use crate::telemetry::logs::{self, LogLevel};

#[derive(clap::Args)]
pub struct Args {
    /// Address for HTTPS: POST /validate and /mutate
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    /// Address for plain HTTP: /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    ops_listen: SocketAddr,
    /// Serve from the objects in this file or folder, with no cluster; may be repeated
    #[arg(long, value_name = "PATH")]
    manifests: Vec<PathBuf>,
    /// PEM certificate chain, reloaded when it changes. Without one, the server manages its own
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// PEM private key for --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Another DNS name or IP address for the self-managed certificate; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "tls_cert", value_parser = host)]
    tls_san: Vec<String>,
    /// Require a client certificate signed by a CA in this PEM file
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// Namespace of the Service flavorguard and the Secret flavorguard-tls
    #[arg(long, value_name = "NAME", env = "POD_NAMESPACE", default_value = "flavorguard-system")]
    namespace: String,
    /// Largest review accepted
    #[arg(long, value_name = "QUANTITY", default_value = "16Mi", value_parser = size)]
    max_review_size: u32,
    /// How long to go on answering reviews after SIGTERM, while /readyz already fails
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    shutdown_delay: u16,
    /// Export gauges of how many pods run on hardware that meets their baseline; needs permission to list and watch
    /// Pods and workloads
    #[arg(long, conflicts_with = "manifests")]
    watch_pods: bool,
    /// Least severe level that is logged; debug adds a line for every review
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LogLevel,
    #[command(flatten)]
    engine: EngineArgs,
}

/// Parses `--tls-san`. An address is spelled as it will be read back from the certificate; otherwise the certificate
/// would always seem to lack that address.
fn host(text: &str) -> Result<String, &'static str> {
    match text.parse::<IpAddr>() {
        Ok(address) => Ok(address.to_string()),
        Err(_) => DnsName::try_from(text).map(|_| text.to_owned()).or(Err("expected a DNS name or an IP address")),
    }
}

fn size(text: &str) -> Result<u32, &'static str> {
    let bytes = text.parse::<Quantity>().ok().and_then(|size| u32::try_from(size.units()).ok());
    bytes.filter(|bytes| (1 << 20..=1 << 30).contains(bytes)).ok_or("expected a size from 1Mi to 1Gi")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    logs::init(args.log_level);
    let offline = !args.manifests.is_empty();
    let options = LoadOptions { paths: args.manifests, ..args.engine.load_options() };
    let snapshot = output::with_notices(|notices| input::load(Purpose::Serve, options, notices))?.snapshot;
    let service = format!("flavorguard.{}.svc", args.namespace);
    server::run(Config {
        listen: args.listen,
        ops_listen: args.ops_listen,
        supplied: args.tls_cert.zip(args.tls_key).map(|(certificate, key)| SuppliedPair { certificate, key }),
        names: [service].into_iter().chain(args.tls_san).collect(),
        namespace: args.namespace,
        client_ca: args.client_ca,
        max_review_size: args.max_review_size,
        shutdown_delay: Duration::from_secs(args.shutdown_delay.into()),
        offline,
        watch_pods: args.watch_pods,
        snapshot,
    })?;
    Ok(ExitCode::SUCCESS)
}
