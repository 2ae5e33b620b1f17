//! The running webhook: what it starts, when it is ready, and how it stops.

mod body;
mod large_buffer;
mod listen;
mod live;
mod ops;
mod pod_watch;
mod refused;
mod review;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use tokio::runtime::{self, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use self::body::Bodies;
use crate::audit;
use crate::certs::{self, ClientCa, Identity, Managed, SuppliedPair};
use crate::rules::RULES;
use crate::snapshot::{Kind, Snapshot};
use crate::telemetry::Metrics;
use crate::watch::{ApiClient, Cache, Reflector};

/// How long reviews in flight get to finish at shutdown. It is longer than any review can take, and together with the
/// default `--shutdown-delay` it fits in a Pod's 30 seconds of grace.
const DRAIN: Duration = Duration::from_secs(20);
/// The limit on threads for reviews. One answers thousands a second, so more would only cost memory on a large node.
const MAX_THREADS: usize = 4;

/// Why the server could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    #[error(transparent)]
    Certificates(#[from] certs::Error),
    #[error("cannot find a cluster; set KUBECONFIG, or serve from files with --manifests")]
    NoCluster(#[from] kube::config::InferConfigError),
    #[error("cannot set up a client for the cluster")]
    Client(#[from] kube::Error),
    #[error("a background task failed")]
    Task(#[from] tokio::task::JoinError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Everything that `serve` can be told.
pub struct Config {
    pub listen: SocketAddr,
    pub ops_listen: SocketAddr,
    /// The certificate to serve. If none is supplied, the server issues its own for `names`, and keeps it in a Secret
    /// in `namespace`.
    pub supplied: Option<SuppliedPair>,
    pub names: Vec<String>,
    pub namespace: String,
    pub client_ca: Option<PathBuf>,
    pub max_review_size: u32,
    pub shutdown_delay: Duration,
    /// Whether `snapshot` is all that there is, and no cluster is contacted.
    pub offline: bool,
    /// Whether to follow the Pods too, for the gauges of where they run.
    pub watch_pods: bool,
    pub snapshot: Snapshot,
}

/// What the handlers share.
struct App {
    cache: Arc<Cache>,
    /// `None` when the server runs from files, with no cluster.
    client: Option<ApiClient>,
    identity: Arc<Identity>,
    metrics: Arc<Metrics>,
    bodies: Bodies,
    /// Holds a permit for each live read that may be in flight.
    live_reads: tokio::sync::Semaphore,
    stopping: AtomicBool,
}

impl App {
    fn new(cache: Cache, client: Option<ApiClient>, max_review_size: u32) -> Self {
        let metrics = Arc::new(Metrics::new(RULES.iter().map(|rule| rule.id), Kind::WATCHED.map(Kind::name)));
        Self {
            cache: Arc::new(cache),
            client,
            identity: Identity::new(&metrics),
            metrics,
            bodies: Bodies::new(max_review_size),
            live_reads: tokio::sync::Semaphore::new(live::MAX_READS),
            stopping: AtomicBool::new(false),
        }
    }
}

/// Serves until SIGTERM or SIGINT.
pub fn run(config: Config) -> Result<(), Error> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let runtime = |threads| runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    // Watches have a thread of their own, so that applying a change never takes a thread from reviews.
    let (reviews, background) = (runtime(threads)?, runtime(1)?);
    // Pods change far more often than anything that a verdict rests on, and must not hold those changes up.
    let pods = config.watch_pods.then(|| runtime(1)).transpose()?;
    let outcome = reviews.block_on(serve(config, background.handle(), pods.as_ref().map(Runtime::handle)));
    [background].into_iter().chain(pods).for_each(Runtime::shutdown_background);
    outcome
}

async fn serve(config: Config, background: &runtime::Handle, pods: Option<&runtime::Handle>) -> Result<(), Error> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let bind = |address| TcpListener::bind(address).map_err(|error| Error::Listen(address, error));
    let (listener, ops_listener) = (bind(config.listen)?, bind(config.ops_listen)?);

    let cache = Cache::new(config.snapshot.clone(), if config.offline { &[] } else { &Kind::WATCHED });
    let client = if config.offline { None } else { Some(connect().await?) };
    let app = Arc::new(App::new(cache, client, config.max_review_size));
    let shutdown_delay = config.shutdown_delay;
    let (mut tasks, tls) = {
        let _spawn_in_background = background.enter();
        start_tasks(&app, config)?
    };
    if let Some(pods) = pods {
        // A client does its work on the runtime where it was made.
        let client = pods.spawn(connect()).await??;
        pods.spawn(pod_watch::run(client, app.cache.clone(), app.metrics.clone()));
    }
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        listen = %listener.local_addr()?,
        ops_listen = %ops_listener.local_addr()?,
        "listening"
    );
    let handle = Handle::new();
    let mut https = tokio::spawn(listen::https(listener, tls, review::routes(app.clone()), handle.clone()));
    let ops = tokio::spawn(listen::http(ops_listener, ops::routes(app.clone())));

    // A task ends only by panicking. It is better to be restarted than to go on without a watch or renewal.
    let delay = tokio::select! {
        _ = terminate.recv() => shutdown_delay,
        _ = interrupt.recv() => Duration::ZERO,
        Some(Err(panic)) = tasks.join_next() => return Err(panic.into()),
        ended = &mut https => return Ok(ended??),
        ended = ops => return Ok(ended??),
    };
    tracing::info!(delay_seconds = delay.as_secs(), "stopping");
    app.stopping.store(true, Ordering::Relaxed);
    tokio::select! {
        () = tokio::time::sleep(delay) => {}
        _ = interrupt.recv() => {}
    }
    handle.graceful_shutdown(Some(DRAIN));
    Ok(https.await??)
}

async fn connect() -> Result<ApiClient, Error> {
    let mut config = kube::Config::infer().await?;
    // Watches back off by themselves, and a review has no time for the client's own retries.
    config.default_retry = false;
    Ok(ApiClient(config.try_into()?))
}

/// Loads the certificates, and starts everything that keeps them and the cache current.
fn start_tasks(app: &App, config: Config) -> Result<(JoinSet<()>, RustlsConfig), Error> {
    let mut tasks = JoinSet::new();
    let identity = &app.identity;
    match (config.supplied, &app.client) {
        (Some(pair), _) => {
            pair.load(identity)?;
            tasks.spawn(pair.follow(identity.clone()));
        }
        (None, Some(ApiClient(client))) => {
            tasks.spawn(Managed::new(client.clone(), &config.namespace, config.names, identity.clone()).run());
        }
        (None, None) => {
            tracing::warn!(
                "serving a temporary self-signed certificate that no client trusts; set --tls-cert to use your own"
            );
            identity.use_throwaway(&config.names)?;
        }
    }
    let client_ca = config.client_ca.as_deref().map(ClientCa::load).transpose()?;
    let tls = RustlsConfig::from_config(identity.server_config(client_ca.as_ref().map(|ca| ca.verifier.clone())));
    if let Some(client_ca) = client_ca {
        let tls = tls.clone();
        tasks.spawn(client_ca.follow(identity.clone(), move |config| tls.reload_from_config(config)));
    }
    if let Some(client) = &app.client {
        tasks.spawn(audit::run(app.cache.clone(), client.clone(), app.metrics.clone()));
        for kind in Kind::WATCHED {
            tasks.spawn(Reflector::new(kind, client.clone(), app.cache.clone()).run(app.metrics.clone()));
        }
    } else {
        audit::once(&config.snapshot, &app.metrics);
    }
    Ok((tasks, tls))
}
