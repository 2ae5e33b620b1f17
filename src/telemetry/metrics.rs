//! Every Prometheus metric. Label values here are `&'static str`, so none can come from a request.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Metric, Registry};

use super::bound_pods::BoundPodGauges;

/// A family of metrics `M` with `N` labels.
type Labelled<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

/// The buckets, in seconds, reach from a review answered out of the cache to one that used up its time on live reads.
const DURATION_BUCKETS: [f64; 12] = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0];

/// The two routes that take reviews.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Webhook {
    Validate,
    Mutate,
}

impl Webhook {
    pub fn label(self) -> &'static str {
        match self {
            Self::Validate => "validate",
            Self::Mutate => "mutate",
        }
    }
}

/// How a review was answered. Where several apply, the last one listed counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    Warned,
    Patched,
    Denied,
}

impl Verdict {
    const ALL: [Self; 4] = [Self::Allowed, Self::Warned, Self::Patched, Self::Denied];

    pub fn label(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Warned => "warned",
            Self::Patched => "patched",
            Self::Denied => "denied",
        }
    }
}

/// Why a request got an HTTP error instead of a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Malformed,
    TooLarge,
    Timeout,
    Overloaded,
    NotReady,
}

impl Refusal {
    const ALL: [Self; 5] = [Self::Malformed, Self::TooLarge, Self::Timeout, Self::Overloaded, Self::NotReady];

    pub fn label(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::TooLarge => "too_large",
            Self::Timeout => "timeout",
            Self::Overloaded => "overloaded",
            Self::NotReady => "not_ready",
        }
    }
}

/// The series that every review touches, looked up once so that a review hashes no labels.
struct ReviewSeries {
    verdicts: [Counter; Verdict::ALL.len()],
    duration: Histogram,
}

/// The server's metrics.
pub struct Metrics {
    registry: Registry,
    validate: ReviewSeries,
    mutate: ReviewSeries,
    findings: Labelled<2, Counter>,
    refusals: Labelled<1, Counter>,
    live_reads: Labelled<1, Counter>,
    cache_age: Labelled<1, Gauge>,
    cache_objects: Labelled<1, Gauge>,
    cache_malformed: Labelled<1, Gauge>,
    watch_errors: Labelled<1, Counter>,
    audit_findings: Labelled<2, Gauge>,
    audit_only_findings: Labelled<2, Counter>,
    audit_only_stored_findings: Labelled<2, Gauge>,
    pub certificate_expiry: Gauge,
    pub certificate_errors: Counter,
    pub ready: Gauge,
    pub bound_pods: Arc<BoundPodGauges>,
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    /// Registers every metric. Series start at zero for each of `rules` and `kinds`, or `increase` would miss the first
    /// event.
    pub fn new(rules: impl IntoIterator<Item = &'static str>, kinds: impl IntoIterator<Item = &'static str>) -> Self {
        let mut registry = Registry::with_prefix("flavorguard");
        let r = &mut registry;
        r.register("build", "The running version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        let reviews: Labelled<2, Counter> = register(r, "reviews", "Reviews answered");
        let durations = Labelled::<1, Histogram>::new_with_constructor(|| Histogram::new(DURATION_BUCKETS));
        r.register("review_duration_seconds", "Time from a review's headers to its answer", durations.clone());
        let [validate, mutate] = [Webhook::Validate, Webhook::Mutate].map(|webhook| {
            let webhook = ("webhook", webhook.label());
            ReviewSeries {
                verdicts: Verdict::ALL.map(|v| reviews.get_or_create_owned(&[webhook, ("verdict", v.label())])),
                duration: durations.get_or_create_owned(&[webhook]),
            }
        });
        let bound_pods = Arc::<BoundPodGauges>::default();
        r.register_collector(Box::new(bound_pods.clone()));
        let metrics = Self {
            bound_pods,
            validate,
            mutate,
            findings: register(r, "findings", "Findings sent in answer to reviews"),
            refusals: register(r, "refused_requests", "Requests that got an HTTP error instead of a verdict"),
            live_reads: register(r, "live_reads", "Reviews for which objects were read from the API server"),
            cache_age: register(r, "cache_age_seconds", "Time since a kind's watch last heard from the API server"),
            cache_objects: register(r, "cache_objects", "Objects that a kind's watch holds"),
            cache_malformed: register(r, "cache_malformed_objects", "Stored objects that could not be read"),
            watch_errors: register(r, "watch_errors", "Failed attempts to list or watch a kind"),
            audit_findings: register(r, "audit_findings", "Findings that stand against stored objects"),
            audit_only_findings: register(
                r,
                "audit_only_findings",
                "Warnings of Audit policies sent in answer to reviews, by the severity that enforcing would give them",
            ),
            audit_only_stored_findings: register(
                r,
                "audit_only_stored_findings",
                "Warnings of Audit policies on stored objects, by the severity that enforcing would give them",
            ),
            certificate_expiry: register(
                r,
                "certificate_expiry_timestamp_seconds",
                "When the certificate being served expires, in Unix time; 0 before there is one",
            ),
            certificate_errors: register(r, "certificate_errors", "Failed attempts to load, renew or publish"),
            ready: register(r, "ready", "1 while this replica is ready for reviews"),
            registry,
        };
        for rule in rules {
            for severity in ["deny", "warn"] {
                metrics.findings(rule, severity);
                metrics.audit_findings(rule, severity);
                metrics.audit_only_findings(rule, severity);
                metrics.audit_only_stored_findings(rule, severity);
            }
        }
        for kind in kinds {
            metrics.watch_errors(kind);
            metrics.set_cache(kind, Duration::ZERO, 0, 0);
        }
        for refusal in Refusal::ALL {
            metrics.refusals(refusal);
        }
        for succeeded in [true, false] {
            metrics.live_reads(succeeded);
        }
        metrics
    }

    pub fn observe_review(&self, webhook: Webhook, verdict: Verdict, took: Duration) {
        let series = match webhook {
            Webhook::Validate => &self.validate,
            Webhook::Mutate => &self.mutate,
        };
        series.verdicts[verdict as usize].inc();
        series.duration.observe(took.as_secs_f64());
    }

    pub fn findings(&self, rule: &'static str, severity: &'static str) -> Counter {
        self.findings.get_or_create_owned(&[("rule", rule), ("severity", severity)])
    }

    pub fn audit_findings(&self, rule: &'static str, severity: &'static str) -> Gauge {
        self.audit_findings.get_or_create_owned(&[("rule", rule), ("severity", severity)])
    }

    pub fn audit_only_findings(&self, rule: &'static str, severity: &'static str) -> Counter {
        self.audit_only_findings.get_or_create_owned(&[("rule", rule), ("severity", severity)])
    }

    pub fn audit_only_stored_findings(&self, rule: &'static str, severity: &'static str) -> Gauge {
        self.audit_only_stored_findings.get_or_create_owned(&[("rule", rule), ("severity", severity)])
    }

    pub fn refusals(&self, refusal: Refusal) -> Counter {
        self.refusals.get_or_create_owned(&[("reason", refusal.label())])
    }

    pub fn live_reads(&self, succeeded: bool) -> Counter {
        self.live_reads.get_or_create_owned(&[("result", if succeeded { "ok" } else { "failed" })])
    }

    pub fn watch_errors(&self, kind: &'static str) -> Counter {
        self.watch_errors.get_or_create_owned(&[("kind", kind)])
    }

    pub fn set_cache(&self, kind: &'static str, age: Duration, objects: usize, malformed: usize) {
        let age = usize::try_from(age.as_secs()).unwrap_or(usize::MAX);
        for (gauge, n) in [(&self.cache_age, age), (&self.cache_objects, objects), (&self.cache_malformed, malformed)] {
            gauge.get_or_create(&[("kind", kind)]).set(n.try_into().unwrap_or(i64::MAX));
        }
    }

    /// Returns every metric in the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut output = String::new();
        text::encode(&mut output, &self.registry).expect("writing to a String cannot fail");
        output
    }
}
