# Prometheus alert rules. They expect the scrape job to be called `muster`.
# Every node of a cluster reports the same figures about the whole cluster, so those rules use `max`.
groups:
  - name: muster
    rules:
      - alert: MusterDown
        expr: up{job="muster"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: MusterShardStalled
        expr: muster_shard_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.instance }} has stalled. Restart the server."

      - alert: MusterStoreDown
        expr: muster_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to the database. Check the database and its disk."

      - alert: MusterMatchmakingPaused
        expr: max by (job) (muster_matchmaking_paused) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No matches are being made. Check PostgreSQL and NATS.

      - alert: MusterResultsSpooled
        expr: muster_spool_files > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Results wait on the disk of {{ $labels.instance }}. Keep its data directory."

      - alert: MusterSpoolHalfFull
        expr: muster_spool_bytes > 512 * 1024 * 1024
        labels: { severity: critical }
        annotations:
          summary: "The spool of {{ $labels.instance }} is half full. Once it is full, results are refused."

      - alert: MusterCertificateExpiring
        expr: muster_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate {{ $labels.certificate }} of {{ $labels.instance }} expires within 14 days."

      - alert: MusterShardBusy
        expr: rate(muster_shard_cpu_seconds_total[5m]) > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.instance }} uses over 80% of its CPU."

      - alert: MusterCommandsSlow
        expr: >
          histogram_quantile(0.99, sum by (job, instance, le) (rate(muster_command_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the commands on {{ $labels.instance }} take more than a second."

      - alert: MusterQueueSlow
        expr: >
          histogram_quantile(0.5, max by (job, queue, le) (rate(muster_queue_time_to_match_seconds_bucket[30m]))) > 300
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Half of the players in {{ $labels.queue }} wait over 5 minutes."

      - alert: MusterLoginsFailing
        expr: >
          max by (job, kind) (rate(muster_auth_attempts_total{outcome="refused"}[5m])) > 1
          and max by (job, kind) (rate(muster_auth_attempts_total{outcome="refused"}[5m]))
          > max by (job, kind) (rate(muster_auth_attempts_total{outcome="accepted"}[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Most attempts of the kind {{ $labels.kind }} are refused. The log says why, and from where."

      - alert: MusterDisputesFrequent
        expr: >
          max by (job) (increase(muster_disputes_total[1h])) > 5
          and max by (job) (increase(muster_disputes_total[1h]))
          > 0.1 * sum by (job) (max by (job, queue) (increase(muster_queue_matches_total[1h])))
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of the last hour's matches are disputed.

      - alert: MusterRelayResending
        expr: >
          sum by (job, instance) (rate(muster_events_total{event="matrix_resends"}[5m]))
          > 0.1 * (sum by (job, instance) (rate(muster_datagrams_total{direction="out"}[5m])) > 1000)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} resends a packet for every ten datagrams. Look for loss on its network."
