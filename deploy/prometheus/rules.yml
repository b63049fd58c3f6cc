# Alerts on trends and on airlint's own health. Single incidents go straight to Alertmanager: see docs/metrics.md.
groups:
  - name: airlint-clients
    rules:
      - alert: WifiJoinsFailing
        expr: |
          sum by (instance) (increase(airlint_joins_total{outcome="failed"}[10m]))
            / sum by (instance) (increase(airlint_joins_total[10m])) > 0.5
          and sum by (instance) (increase(airlint_joins_total{outcome="failed"}[10m])) >= 20
          # One station with a wrong password can fail that often, but it opens few incidents.
          and sum by (instance) (increase(airlint_alerts_total[30m])) >= 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts to join are failing."
          description: Run `airlint alerts --since 30m` for the causes.
      - alert: WifiApFailing
        expr: |
          sum by (instance, bssid) (increase(airlint_bss_joins_total{outcome="failed", bssid!="other"}[15m])) >= 20
          unless sum by (instance, bssid) (increase(airlint_bss_joins_total{outcome="joined"}[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Every attempt to join {{ $labels.bssid }} in 15 minutes has failed."
          description: "Run `airlint alerts --bssid {{ $labels.bssid }}` to see whether it is one station or many."
      - alert: WifiBackendFailing
        expr: sum by (instance, cause) (increase(airlint_alerts_total{cause=~"auth_server_timeout|dhcp_failed"}[10m])) >= 3
        labels: {severity: critical}
        annotations:
          summary: "Several stations report {{ $labels.cause }}."
          description: Check the RADIUS or DHCP server, and the path to it from the APs.
      - alert: WifiJoinsSlow
        expr: |
          histogram_quantile(0.9, sum by (instance, le) (rate(airlint_join_duration_seconds_bucket[15m]))) > 5
          and sum by (instance) (increase(airlint_join_duration_seconds_count[15m])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One join in ten takes more than 5 s.
          description: Check the RADIUS server's response time, and coverage.
      - alert: WifiFlood
        expr: sum by (instance) (increase(airlint_alerts_total{cause="flood"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A channel was flooded with management frames.
          description: Run `airlint alerts --cause flood` for the channel and the BSS.

  # A scorer repeats the metrics of its sensors' sources, so these rules leave out the sensors' own.
  - name: airlint-sensor
    rules:
      - alert: AirlintDown
        expr: up{job="airlint"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: airlint does not answer, so no Wi-Fi fault is being found.
          description: Read `journalctl -u airlint`.
      - alert: AirlintCannotHear
        expr: |
          max by (instance, source) (airlint_source_state{state=~"opening|deaf|down"}) == 1
          unless on (instance) airlint_sensor_buffer_bytes
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The source {{ $labels.source }} hears nothing."
          description: Run `airlint status`, which gives the reason.
      - alert: AirlintHearsBadly
        expr: |
          (
            sum by (instance, source) (rate(airlint_frames_dropped_total{reason="corrupt"}[10m]))
              > 0.5 * sum by (instance, source) (rate(airlint_frames_total[10m]))
            or sum by (instance, source) (airlint_source_damaged) > 0
          ) unless on (instance) airlint_sensor_buffer_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} garbles many frames."
          description: Move the sensor closer to the AP, or try another adapter.
      - alert: AirlintFallingBehind
        expr: |
          sum by (instance, source) (rate(airlint_frames_dropped_total{reason=~"kernel|overload_join"}[2m])) > 0
          unless on (instance) airlint_sensor_buffer_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Frames of {{ $labels.source }} are being lost, so timeouts go unseen."
          description: Give airlint more CPU, or the source a capture filter.
      - alert: AirlintStoreDegraded
        expr: airlint_store_degraded == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Alerts are in memory only, and a restart would lose them.
          description: Run `airlint status`, which gives the reason.
      - alert: AirlintOutputFailing
        expr: sum by (instance, output) (rate(airlint_output_errors_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Alerts do not reach {{ $labels.output }}."
          description: Read `journalctl -u airlint`.

  - name: airlint-fleet
    rules:
      - alert: AirlintBrokerUnreachable
        expr: airlint_broker_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: There is no connection to NATS.
          description: Read its `/readyz`, which gives the reason.
      - alert: AirlintPartitionsUnread
        expr: sum by (job) (airlint_fleet_partitions) < 32
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Only {{ $value }} of the 32 partitions have a scorer."
          description: Start a scorer for each `--share`.
      - alert: AirlintScorerBehind
        expr: airlint_fleet_backlog > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Batches wait with the broker, so alerts come late.
          description: Give the scorer more CPU, or add one.
      - alert: AirlintBatchesLost
        expr: sum by (instance, outcome) (increase(airlint_fleet_batches_total{outcome=~"missing|refused"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Batches were {{ $labels.outcome }}, and so never scored."
          description: The scorer's log says why it refused one. A missing one expired or was lost on the broker.
      - alert: AirlintSensorBufferFilling
        expr: airlint_sensor_buffer_bytes / airlint_sensor_buffer_limit_bytes > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The buffer of {{ $labels.source }} is {{ $value | humanizePercentage }} full."
          description: From half, the sensor keeps only joins. Mend its path to the broker.
      - alert: AirlintSensorDropping
        expr: |
          sum by (instance, source) (increase(airlint_frames_dropped_total{reason="overload_join"}[10m])) > 0
          and on (instance) airlint_sensor_buffer_bytes
        labels: {severity: critical}
        annotations:
          summary: "The buffer of {{ $labels.source }} is full, and joins are being lost."
          description: Mend the sensor's path to the broker, or raise `buffer_megabytes`.
