# For `promtool test rules`. The test that runs it writes rules.json from monitoring/alerts.yaml.
rule_files: [rules.json]
tests:
  - name: a healthy replica that denies things and is sent rubbish raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="flavorguard"}', values: 1x40}
      - {series: 'flavorguard_ready{job="flavorguard"}', values: 1x40}
      - {series: 'flavorguard_refused_requests_total{reason="malformed"}', values: 0+1x40}
      - {series: 'flavorguard_refused_requests_total{reason="timeout"}', values: 0x5 1x35}
      - {series: 'flavorguard_review_duration_seconds_bucket{webhook="mutate",le="0.01"}', values: 0+60x40}
      - {series: 'flavorguard_review_duration_seconds_bucket{webhook="mutate",le="+Inf"}', values: 0+60x40}
      - {series: 'flavorguard_cache_age_seconds{kind="Node"}', values: 40x40}
      - {series: 'flavorguard_cache_malformed_objects{kind="Node"}', values: 0x40}
      - {series: 'flavorguard_certificate_expiry_timestamp_seconds', values: 2592000x40}
      - {series: 'flavorguard_certificate_errors_total', values: 0x5 1x35}
      - {series: 'flavorguard_findings_total{rule="unguarded-workload",severity="deny"}', values: 0+1x40}
      - {series: 'flavorguard_audit_findings{rule="flavor-overlap",severity="warn"}', values: 3x40}
      - {series: 'flavorguard_bound_pods{queue="batch",standing="below"}', values: 2x20 0x20}
      - {series: 'flavorguard_bound_pods{queue="batch",standing="unknown"}', values: 5x40}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: no replica is scraped at all
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="FlavorguardDown"}', value: 1}

  - name: one of two replicas has no certificate yet
    interval: 1m
    input_series:
      - {series: 'flavorguard_ready{job="flavorguard",instance="a"}', values: 1x40}
      - {series: 'flavorguard_ready{job="flavorguard",instance="b"}', values: 0x40}
      - {series: 'flavorguard_certificate_expiry_timestamp_seconds{instance="b"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="FlavorguardReplicaNotReady"}', value: 1}

  - name: each lasting fault of a ready replica raises its alert
    interval: 1m
    input_series:
      - {series: 'flavorguard_ready{job="flavorguard"}', values: 1x40}
      - {series: 'flavorguard_refused_requests_total{reason="overloaded"}', values: 0+1x40}
      - {series: 'flavorguard_review_duration_seconds_bucket{webhook="mutate",le="1.0"}', values: 0+50x40}
      - {series: 'flavorguard_review_duration_seconds_bucket{webhook="mutate",le="2.5"}', values: 0+60x40}
      - {series: 'flavorguard_review_duration_seconds_bucket{webhook="mutate",le="+Inf"}', values: 0+60x40}
      - {series: 'flavorguard_cache_age_seconds{kind="Node"}', values: 0+60x40}
      - {series: 'flavorguard_cache_malformed_objects{kind="Node"}', values: 1x40}
      - {series: 'flavorguard_certificate_expiry_timestamp_seconds', values: 86400x40}
      - {series: 'flavorguard_certificate_errors_total', values: 0+1x40}
      - {series: 'flavorguard_findings_total{rule="unguarded-workload",severity="warn"}', values: 0x35 1x5}
      - {series: 'flavorguard_audit_findings{rule="quota-unit",severity="deny"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="FlavorguardRefusingRequests"}', value: 1}
          - {labels: '{alertname="FlavorguardSlow"}', value: 1}
          - {labels: '{alertname="FlavorguardCacheStale"}', value: 1}
          - {labels: '{alertname="FlavorguardUnreadableObjects"}', value: 1}
          - {labels: '{alertname="FlavorguardCertificateExpiring"}', value: 1}
          - {labels: '{alertname="FlavorguardCertificateErrors"}', value: 1}
          - {labels: '{alertname="FlavorguardUnguardedWorkloads"}', value: 1}
          - {labels: '{alertname="FlavorguardBrokenQueues"}', value: 1}

  - name: pods that stay below their baseline raise one alert for their queue, however many replicas count them
    interval: 1m
    input_series:
      - {series: 'flavorguard_ready{job="flavorguard"}', values: 1x40}
      - {series: 'flavorguard_bound_pods{instance="a",queue="batch",standing="below"}', values: 3x40}
      - {series: 'flavorguard_bound_pods{instance="b",queue="batch",standing="below"}', values: 3x40}
      - {series: 'flavorguard_bound_pods{instance="a",queue="research",standing="below"}', values: 0x40}
      - {series: 'flavorguard_bound_pods{instance="a",queue="research",standing="meets"}', values: 9x40}
    promql_expr_test:
      - expr: count by (alertname, queue) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="FlavorguardPodsBelowBaseline",queue="batch"}', value: 1}
