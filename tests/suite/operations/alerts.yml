# For `promtool test rules`. In each case `bad` has the fault, and `good` comes close to it.
rule_files: [../../../docs/deploy/monitoring/alerts.yml]

tests:
  - name: gauges
    interval: 1m
    input_series:
      - { series: 'up{job="muster", instance="bad"}', values: 0x10 }
      - { series: 'up{job="muster", instance="good"}', values: 1x9 0 }
      - { series: 'up{job="other", instance="good"}', values: 0x10 }
      - { series: 'muster_shard_up{instance="bad"}', values: 0x10 }
      - { series: 'muster_shard_up{instance="good"}', values: 1x9 0 }
      - { series: 'muster_store_up{instance="bad"}', values: 0x10 }
      - { series: 'muster_store_up{instance="good"}', values: 1x9 0 }
      - { series: 'muster_matchmaking_paused{job="bad", instance="a"}', values: 1x10 }
      - { series: 'muster_matchmaking_paused{job="bad", instance="b"}', values: 1x10 }
      - { series: 'muster_matchmaking_paused{job="good"}', values: 0x9 1 }
      - { series: 'muster_spool_files{instance="bad"}', values: 3x10 }
      - { series: 'muster_spool_files{instance="good"}', values: 0x7 3x2 }
      - { series: 'muster_spool_bytes{instance="bad"}', values: 540000000x10 }
      - { series: 'muster_spool_bytes{instance="good"}', values: 530000000x10 }
      - { series: 'muster_certificate_expiry_timestamp_seconds{instance="bad"}', values: 1200000x10 }
      - { series: 'muster_certificate_expiry_timestamp_seconds{instance="good"}', values: 1220000x10 }
    promql_expr_test:
      - expr: count by (alertname, instance, job) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="MusterDown", instance="bad", job="muster"}', value: 1 }
          - { labels: '{alertname="MusterShardStalled", instance="bad"}', value: 1 }
          - { labels: '{alertname="MusterStoreDown", instance="bad"}', value: 1 }
          - { labels: '{alertname="MusterMatchmakingPaused", job="bad"}', value: 1 }
          - { labels: '{alertname="MusterResultsSpooled", instance="bad"}', value: 1 }
          - { labels: '{alertname="MusterSpoolHalfFull", instance="bad"}', value: 1 }
          - { labels: '{alertname="MusterCertificateExpiring", instance="bad"}', value: 1 }

  - name: rates
    interval: 1m
    input_series:
      - { series: 'muster_shard_cpu_seconds_total{job="bad"}', values: 0+50x60 }
      - { series: 'muster_shard_cpu_seconds_total{job="good"}', values: 0+46x60 }
      - { series: 'muster_command_duration_seconds_bucket{job="bad", le="1"}', values: 0+980x60 }
      - { series: 'muster_command_duration_seconds_bucket{job="bad", le="2.5"}', values: 0+1000x60 }
      - { series: 'muster_command_duration_seconds_bucket{job="bad", le="+Inf"}', values: 0+1000x60 }
      - { series: 'muster_command_duration_seconds_bucket{job="good", le="1"}', values: 0+995x60 }
      - { series: 'muster_command_duration_seconds_bucket{job="good", le="2.5"}', values: 0+1000x60 }
      - { series: 'muster_command_duration_seconds_bucket{job="good", le="+Inf"}', values: 0+1000x60 }
      - { series: 'muster_queue_time_to_match_seconds_bucket{job="bad", le="300"}', values: 0+4x60 }
      - { series: 'muster_queue_time_to_match_seconds_bucket{job="bad", le="600"}', values: 0+4x60 }
      - { series: 'muster_queue_time_to_match_seconds_bucket{job="bad", le="+Inf"}', values: 0+10x60 }
      - { series: 'muster_queue_time_to_match_seconds_bucket{job="good", le="300"}', values: 0+6x60 }
      - { series: 'muster_queue_time_to_match_seconds_bucket{job="good", le="600"}', values: 0+6x60 }
      - { series: 'muster_queue_time_to_match_seconds_bucket{job="good", le="+Inf"}', values: 0+10x60 }
      - { series: 'muster_auth_attempts_total{job="bad", outcome="refused"}', values: 0+100x60 }
      - { series: 'muster_auth_attempts_total{job="bad", outcome="accepted"}', values: 0+90x60 }
      - { series: 'muster_auth_attempts_total{job="good", outcome="refused"}', values: 0+100x60 }
      - { series: 'muster_auth_attempts_total{job="good", outcome="accepted"}', values: 0+110x60 }
      - { series: 'muster_auth_attempts_total{job="quiet", outcome="refused"}', values: 0+50x60 }
      - { series: 'muster_auth_attempts_total{job="quiet", outcome="accepted"}', values: 0x60 }
      - { series: 'muster_disputes_total{job="bad"}', values: 0+1x60 }
      - { series: 'muster_queue_matches_total{job="bad", instance="a"}', values: 0+9x60 }
      - { series: 'muster_queue_matches_total{job="bad", instance="b"}', values: 0+9x60 }
      - { series: 'muster_disputes_total{job="good"}', values: 0+1x60 }
      - { series: 'muster_queue_matches_total{job="good", queue="a"}', values: 0+6x60 }
      - { series: 'muster_queue_matches_total{job="good", queue="b"}', values: 0+6x60 }
      - { series: 'muster_events_total{job="bad", event="matrix_resends"}', values: 0+11000x60 }
      - { series: 'muster_datagrams_total{job="bad", direction="out"}', values: 0+100000x60 }
      - { series: 'muster_events_total{job="good", event="matrix_resends"}', values: 0+9000x60 }
      - { series: 'muster_datagrams_total{job="good", direction="out"}', values: 0+100000x60 }
      - { series: 'muster_events_total{job="quiet", event="matrix_resends"}', values: 0+900x60 }
      - { series: 'muster_datagrams_total{job="quiet", direction="out"}', values: 0+1000x60 }
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - { labels: '{alertname="MusterShardBusy", job="bad"}', value: 1 }
          - { labels: '{alertname="MusterCommandsSlow", job="bad"}', value: 1 }
          - { labels: '{alertname="MusterQueueSlow", job="bad"}', value: 1 }
          - { labels: '{alertname="MusterLoginsFailing", job="bad"}', value: 1 }
          - { labels: '{alertname="MusterDisputesFrequent", job="bad"}', value: 1 }
          - { labels: '{alertname="MusterRelayResending", job="bad"}', value: 1 }
