# promtool test rules rules.test.yml
# In each test, `bad` must fire and the other instances must not.
rule_files: [rules.yml]

tests:
  - name: many failing stations fire; one stubborn station, a small share and a quiet night do not
    interval: 1m
    input_series:
      - {series: 'airlint_joins_total{instance="bad", outcome="failed"}', values: 0+6x20}
      - {series: 'airlint_joins_total{instance="bad", outcome="joined"}', values: 0+2x20}
      - {series: 'airlint_alerts_total{instance="bad"}', values: 0+1x20}
      - {series: 'airlint_joins_total{instance="stubborn", outcome="failed"}', values: 0+6x20}
      - {series: 'airlint_alerts_total{instance="stubborn"}', values: 0 1x19}
      - {series: 'airlint_joins_total{instance="busy", outcome="failed"}', values: 0+6x20}
      - {series: 'airlint_joins_total{instance="busy", outcome="joined"}', values: 0+60x20}
      - {series: 'airlint_alerts_total{instance="busy"}', values: 0+1x20}
      - {series: 'airlint_joins_total{instance="night", outcome="failed"}', values: 0+1x20}
      - {series: 'airlint_alerts_total{instance="night"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: WifiJoinsFailing, eval_time: 7m}
      - alertname: WifiJoinsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: 75% of attempts to join are failing.
              description: Run `airlint alerts --since 30m` for the causes.

  - name: an AP that nobody has ever joined fires; one that some join does not
    interval: 1m
    input_series:
      - {series: 'airlint_bss_joins_total{instance="bad", bssid="02:aa:00:00:00:01", outcome="failed"}', values: 0+3x20}
      - {series: 'airlint_bss_joins_total{instance="bad", bssid="02:aa:00:00:00:02", outcome="failed"}', values: 0+3x20}
      - {series: 'airlint_bss_joins_total{instance="bad", bssid="02:aa:00:00:00:02", outcome="joined"}', values: 0+1x20}
      - {series: 'airlint_bss_joins_total{instance="bad", bssid="other", outcome="failed"}', values: 0+3x20}
      - {series: 'airlint_bss_joins_total{instance="few", bssid="02:aa:00:00:00:03", outcome="failed"}', values: 0+1x20}
    alert_rule_test:
      - alertname: WifiApFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, bssid: "02:aa:00:00:00:01", severity: warning}
            exp_annotations:
              summary: Every attempt to join 02:aa:00:00:00:01 in 15 minutes has failed.
              description: Run `airlint alerts --bssid 02:aa:00:00:00:01` to see whether it is one station or many.

  - name: a silent server and a flood fire and resolve; one timeout and wrong passwords do not
    interval: 1m
    input_series:
      - {series: 'airlint_alerts_total{instance="bad", cause="dhcp_failed"}', values: 0x10 4x20}
      - {series: 'airlint_alerts_total{instance="bad", cause="flood"}', values: 0x10 1x20}
      - {series: 'airlint_alerts_total{instance="good", cause="auth_server_timeout"}', values: 0x10 1x20}
      - {series: 'airlint_alerts_total{instance="good", cause="bad_password"}', values: 0+2x30}
    alert_rule_test:
      - alertname: WifiBackendFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: bad, cause: dhcp_failed, severity: critical}
            exp_annotations:
              summary: Several stations report dhcp_failed.
              description: Check the RADIUS or DHCP server, and the path to it from the APs.
      - alertname: WifiFlood
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: A channel was flooded with management frames.
              description: Run `airlint alerts --cause flood` for the channel and the BSS.
      - {alertname: WifiBackendFailing, eval_time: 25m}
      - {alertname: WifiFlood, eval_time: 25m}

  - name: slow joins fire; quick ones and a few slow ones do not
    interval: 1m
    input_series:
      - {series: 'airlint_join_duration_seconds_bucket{instance="bad", le="5"}', values: 0+5x30}
      - {series: 'airlint_join_duration_seconds_bucket{instance="bad", le="10"}', values: 0+10x30}
      - {series: 'airlint_join_duration_seconds_bucket{instance="bad", le="+Inf"}', values: 0+10x30}
      - {series: 'airlint_join_duration_seconds_count{instance="bad"}', values: 0+10x30}
      - {series: 'airlint_join_duration_seconds_bucket{instance="quick", le="5"}', values: 0+10x30}
      - {series: 'airlint_join_duration_seconds_bucket{instance="quick", le="+Inf"}', values: 0+10x30}
      - {series: 'airlint_join_duration_seconds_count{instance="quick"}', values: 0+10x30}
      - {series: 'airlint_join_duration_seconds_bucket{instance="few", le="5"}', values: 0x30}
      - {series: 'airlint_join_duration_seconds_bucket{instance="few", le="10"}', values: 0+1x30}
      - {series: 'airlint_join_duration_seconds_bucket{instance="few", le="+Inf"}', values: 0+1x30}
      - {series: 'airlint_join_duration_seconds_count{instance="few"}', values: 0+1x30}
    alert_rule_test:
      - alertname: WifiJoinsSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: One join in ten takes more than 5 s.
              description: Check the RADIUS server's response time, and coverage.

  - name: a dead daemon and a source that flaps between deaf and opening fire; a restart and a finished file do not
    interval: 1m
    input_series:
      - {series: 'up{job="airlint", instance="bad"}', values: 1 1 0 0 0 0}
      - {series: 'up{job="airlint", instance="restarted"}', values: 1 1 1 1 1 0}
      - {series: 'up{job="node", instance="other"}', values: 0x5}
      - {series: 'airlint_source_state{instance="bad", source="mon0", state="deaf"}', values: 0 0 1 0 1 0}
      - {series: 'airlint_source_state{instance="bad", source="mon0", state="opening"}', values: 0 0 0 1 0 1}
      - {series: 'airlint_source_state{instance="good", source="file", state="finished"}', values: 1x5}
      - {series: 'airlint_source_state{instance="good", source="file", state="down"}', values: 0x5}
    alert_rule_test:
      - alertname: AirlintDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: airlint, instance: bad, severity: critical}
            exp_annotations:
              summary: airlint does not answer, so no Wi-Fi fault is being found.
              description: Read `journalctl -u airlint`.
      - alertname: AirlintCannotHear
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: bad, source: mon0, severity: critical}
            exp_annotations:
              summary: The source mon0 hears nothing.
              description: Run `airlint status`, which gives the reason.

  - name: a source that garbles frames fires, by either sign; ordinary noise does not
    interval: 1m
    input_series:
      - {series: 'airlint_frames_total{instance="bad", source="mon0"}', values: 0+1000x20}
      - {series: 'airlint_frames_dropped_total{instance="bad", source="mon0", reason="corrupt"}', values: 0+700x20}
      - {series: 'airlint_source_damaged{instance="bad", source="mon1"}', values: 1x20}
      - {series: 'airlint_frames_total{instance="good", source="mon0"}', values: 0+1000x20}
      - {series: 'airlint_frames_dropped_total{instance="good", source="mon0", reason="corrupt"}', values: 0+100x20}
      - {series: 'airlint_source_damaged{instance="good", source="mon0"}', values: 0x20}
    alert_rule_test:
      - alertname: AirlintHearsBadly
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, source: mon0, severity: warning}
            exp_annotations:
              summary: The source mon0 garbles many frames.
              description: Move the sensor closer to the AP, or try another adapter.
          - exp_labels: {instance: bad, source: mon1, severity: warning}
            exp_annotations:
              summary: The source mon1 garbles many frames.
              description: Move the sensor closer to the AP, or try another adapter.

  - name: lasting losses and failures fire; one burst and shed beacons do not
    interval: 1m
    input_series:
      - {series: 'airlint_frames_dropped_total{instance="bad", source="mon0", reason="overload_join"}', values: 0+9x10}
      - {series: 'airlint_frames_dropped_total{instance="good", source="mon0", reason="overload"}', values: 0+9x10}
      - {series: 'airlint_frames_dropped_total{instance="good", source="mon0", reason="kernel"}', values: 0x8 500 500}
      - {series: 'airlint_store_degraded{instance="bad"}', values: 0x7 1 1 1}
      - {series: 'airlint_store_degraded{instance="good"}', values: 0x10}
      - {series: 'airlint_output_errors_total{instance="bad", output="alertmanager"}', values: 0+2x10}
      - {series: 'airlint_output_errors_total{instance="good", output="alertmanager"}', values: 0x8 1 1}
    alert_rule_test:
      - alertname: AirlintFallingBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, source: mon0, severity: warning}
            exp_annotations:
              summary: Frames of mon0 are being lost, so timeouts go unseen.
              description: Give airlint more CPU, or the source a capture filter.
      - alertname: AirlintStoreDegraded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Alerts are in memory only, and a restart would lose them.
              description: Run `airlint status`, which gives the reason.
      - alertname: AirlintOutputFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, output: alertmanager, severity: warning}
            exp_annotations:
              summary: Alerts do not reach alertmanager.
              description: Read `journalctl -u airlint`.

  - name: a scorer that is cut off, behind or losing batches fires; a restart, a burst and repeats do not
    interval: 1m
    input_series:
      - {series: 'airlint_broker_connected{instance="bad"}', values: 1x7 0 0 0 0}
      - {series: 'airlint_broker_connected{instance="good"}', values: 1x10 0}
      - {series: 'airlint_fleet_partitions{job="bad", instance="a"}', values: 16x11}
      - {series: 'airlint_fleet_partitions{job="good", instance="a"}', values: 16x11}
      - {series: 'airlint_fleet_partitions{job="good", instance="b"}', values: 16x11}
      - {series: 'airlint_fleet_backlog{instance="bad"}', values: 2000+500x11}
      - {series: 'airlint_fleet_backlog{instance="good"}', values: 0x9 9000 4000}
      - {series: 'airlint_fleet_batches_total{instance="bad", outcome="missing"}', values: 0x9 3 3}
      - {series: 'airlint_fleet_batches_total{instance="good", outcome="repeated"}', values: 0+1x11}
    alert_rule_test:
      - alertname: AirlintBrokerUnreachable
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: There is no connection to NATS.
              description: Read its `/readyz`, which gives the reason.
      - alertname: AirlintPartitionsUnread
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations:
              summary: Only 16 of the 32 partitions have a scorer.
              description: Start a scorer for each `--share`.
      - alertname: AirlintScorerBehind
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Batches wait with the broker, so alerts come late.
              description: Give the scorer more CPU, or add one.
      - alertname: AirlintBatchesLost
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: bad, outcome: missing, severity: warning}
            exp_annotations:
              summary: Batches were missing, and so never scored.
              description: The scorer's log says why it refused one. A missing one expired or was lost on the broker.

  - name: a sensor fires for its buffer, and leaves its sources to its scorer
    interval: 1m
    input_series:
      - {series: 'airlint_sensor_buffer_bytes{instance="bad", source="mon0"}', values: 1000x20}
      - {series: 'airlint_sensor_buffer_limit_bytes{instance="bad", source="mon0"}', values: 1000x20}
      - {series: 'airlint_frames_dropped_total{instance="bad", source="mon0", reason="overload_join"}', values: 0+9x20}
      - {series: 'airlint_sensor_buffer_bytes{instance="good", source="mon0"}', values: 100x20}
      - {series: 'airlint_sensor_buffer_limit_bytes{instance="good", source="mon0"}', values: 1000x20}
      - {series: 'airlint_source_state{instance="good", source="mon0", state="deaf"}', values: 1x20}
      - {series: 'airlint_source_damaged{instance="good", source="mon0"}', values: 1x20}
      - {series: 'airlint_frames_dropped_total{instance="scorer", source="a", reason="overload_join"}', values: 0x19 9}
    alert_rule_test:
      - alertname: AirlintSensorBufferFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, source: mon0, severity: warning}
            exp_annotations:
              summary: The buffer of mon0 is 100% full.
              description: From half, the sensor keeps only joins. Mend its path to the broker.
      - alertname: AirlintSensorDropping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, source: mon0, severity: critical}
            exp_annotations:
              summary: The buffer of mon0 is full, and joins are being lost.
              description: Mend the sensor's path to the broker, or raise `buffer_megabytes`.
      - {alertname: AirlintCannotHear, eval_time: 20m}
      - {alertname: AirlintHearsBadly, eval_time: 20m}
      - {alertname: AirlintFallingBehind, eval_time: 20m}
