# Without the Prometheus Operator, `spec` is a rule file for a scrape job named flavorguard.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: flavorguard
spec:
  groups:
    - name: flavorguard
      rules:
        - alert: FlavorguardDown
          expr: absent(flavorguard_ready{job="flavorguard"} == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No flavorguard replica is ready
            description: >-
              New queued workloads and changes to queues are refused. Look at the Pods and their logs;
              /readyz on the ops port says what a replica is waiting for.
        - alert: FlavorguardReplicaNotReady
          expr: flavorguard_ready == 0 or up{job="flavorguard"} == 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: A flavorguard replica is not ready
            description: "{{ $labels.instance }} has taken no reviews for ten minutes. Read its log."
        - alert: FlavorguardRefusingRequests
          expr: sum by (reason) (increase(flavorguard_refused_requests_total{reason!="malformed"}[5m])) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Reviews get an HTTP error instead of a verdict
            description: >-
              Requests keep failing as {{ $labels.reason }}, and so do the writes behind them.
              For overloaded, add replicas; for too_large, raise --max-review-size.
        - alert: FlavorguardSlow
          expr: >-
            histogram_quantile(0.99, sum by (webhook, le) (rate(flavorguard_review_duration_seconds_bucket[5m]))) > 1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Reviews are slow
            description: >-
              One {{ $labels.webhook }} review in a hundred takes over a second.
              The usual causes are a slow API server and a CPU limit on the Pods.
        - alert: FlavorguardCacheStale
          # A quiet but healthy watch is renewed twice a minute.
          expr: max by (kind) (flavorguard_cache_age_seconds) > 120
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A watch has stopped
            description: >-
              Nothing has been heard about {{ $labels.kind }} objects for {{ $value | humanizeDuration }},
              so recent changes may be missed. The log has the API server's answer.
        - alert: FlavorguardUnreadableObjects
          expr: max by (kind) (flavorguard_cache_malformed_objects) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Stored objects cannot be read
            description: "{{ $value }} {{ $labels.kind }} objects are left out of every verdict. The log names them."
        - alert: FlavorguardCertificateExpiring
          expr: (flavorguard_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
          for: 15m
          labels:
            severity: critical
          annotations:
            summary: The serving certificate expires within a week
            description: >-
              When the certificate of {{ $labels.instance }} expires, the API server refuses every guarded request.
              Renew a supplied pair; otherwise the log, or cert-manager's, says why it was not renewed.
        - alert: FlavorguardCertificateErrors
          expr: increase(flavorguard_certificate_errors_total[10m]) > 0
          for: 20m
          labels:
            severity: warning
          annotations:
            summary: A certificate cannot be loaded, renewed or registered
            description: "{{ $labels.instance }} keeps serving its last good pair, if it has one. The log has the cause."
        - alert: FlavorguardUnguardedWorkloads
          expr: sum(increase(flavorguard_findings_total{rule="unguarded-workload",severity="warn"}[15m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Workloads were admitted without their CPU baseline
            description: >-
              They may run on slower machines. The log names each, and `flavorguard check --cluster` lists those that remain.
        - alert: FlavorguardBrokenQueues
          expr: max by (rule) (flavorguard_audit_findings{severity="deny"}) > 0
          for: 30m
          labels:
            severity: info
          annotations:
            summary: Stored objects would be refused today
            description: "`flavorguard check --cluster` shows the {{ $labels.rule }} findings and how to fix them."
        - alert: FlavorguardPodsBelowBaseline
          # The server exports this only with --watch-pods.
          expr: max by (queue) (flavorguard_bound_pods{standing="below"}) > 0
          for: 30m
          labels:
            severity: info
          annotations:
            summary: Pods run on hardware below their baseline
            description: >-
              {{ $value }} pods of ClusterQueue {{ $labels.queue }} are on slower machines than today's baselines allow.
              Their workloads are older than the baseline, came in unguarded, or are held to it only by a policy in
              Audit mode. `flavorguard report --cluster` names them.
