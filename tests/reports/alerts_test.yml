# promtool test rules
rule_files:
  - ../../configs/prometheus/alerts.yml
evaluation_interval: 5m
tests:
  - name: steady retries alert, and a burst, a trickle or a simulation does not
    interval: 5m
    input_series:
      - series: fabric_probe_link_retries_per_second{source="measured", profile="local", link="n1:mlx5_0:1"}
        values: 0 40x6
      - series: fabric_probe_link_retries_per_second{source="measured", profile="local", link="n2:mlx5_0:1"}
        values: 0 0 0 0 900 900 0 0
      - series: fabric_probe_link_retries_per_second{source="measured", profile="local", link="n3:mlx5_0:1"}
        values: 0.5x7
      - series: fabric_probe_link_retries_per_second{source="simulated", profile="prejob", link="n4:mlx5_0:1"}
        values: 900x7
    alert_rule_test:
      - {eval_time: 15m, alertname: FabricLinkRetrying}
      - eval_time: 25m
        alertname: FabricLinkRetrying
        exp_alerts:
          - exp_labels: {severity: warning, source: measured, profile: local, link: "n1:mlx5_0:1"}
            exp_annotations:
              summary: n1:mlx5_0:1 resends 40 packets a second
              description: "The cause may be its partner. Probe it: fabric-probe --per-link --link n1:mlx5_0:1"

  - name: a confirmed fault alerts at once, and a suspect or a simulation does not
    interval: 5m
    input_series:
      - series: fabric_probe_finding{source="measured", profile="nightly", severity="fault", code="slow", part="leaf3"}
        values: 1 stale
      - series: fabric_probe_finding{source="measured", profile="nightly", severity="suspect", code="slow", link="a"}
        values: 1 1
      - series: fabric_probe_finding{source="simulated", profile="nightly", severity="fault", code="slow", link="b"}
        values: 1 1
    alert_rule_test:
      - eval_time: 0m
        alertname: FabricFaultConfirmed
        exp_alerts:
          - exp_labels: {severity: critical, source: measured, profile: nightly, code: slow, part: leaf3}
            exp_annotations:
              summary: "slow: leaf3"
              description: Confirmed by the nightly check. fabric-probe report gives the evidence.
      - {eval_time: 5m, alertname: FabricFaultConfirmed}

  - name: the fleet's state alerts when it is no longer exported
    interval: 5m
    input_series:
      - series: fabric_probe_history_timestamp_seconds{source="measured", profile="history"}
        values: 0 stale
    alert_rule_test:
      - {eval_time: 25h, alertname: FabricHistoryStale}
      - eval_time: 27h
        alertname: FabricHistoryStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The open faults were last worked out 1d 3h 0m 0s ago}

  - name: a missed night alerts, whatever pre-job runs there are
    interval: 5m
    input_series:
      - series: fabric_probe_last_run_timestamp_seconds{source="measured", profile="nightly"}
        values: 0x330
      - series: fabric_probe_last_run_timestamp_seconds{source="measured", profile="prejob"}
        values: 0+300x330
    alert_rule_test:
      - {eval_time: 25h, alertname: FabricNightlyRunOverdue}
      - {eval_time: 27h, alertname: FabricNightlyRunMissing}
      - eval_time: 27h
        alertname: FabricNightlyRunOverdue
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The last nightly run began 1d 3h 0m 0s ago}

  - name: a nightly run that never ran alerts
    interval: 5m
    input_series:
      - series: fabric_probe_last_run_timestamp_seconds{source="simulated", profile="nightly"}
        values: 0+300x330
    alert_rule_test:
      - {eval_time: 25h, alertname: FabricNightlyRunMissing}
      - eval_time: 27h
        alertname: FabricNightlyRunMissing
        exp_alerts:
          - exp_labels: {severity: warning, source: measured, profile: nightly}
            exp_annotations:
              summary: "No nightly run has left metrics: it never ran, or its file is not being scraped"

  - name: a nightly run that tested too little alerts
    interval: 5m
    input_series:
      - series: fabric_probe_verdict{source="measured", profile="nightly", verdict="incomplete"}
        values: 0 1
    alert_rule_test:
      - {eval_time: 0m, alertname: FabricNightlyRunIncomplete}
      - eval_time: 5m
        alertname: FabricNightlyRunIncomplete
        exp_alerts:
          - exp_labels: {severity: warning, source: measured, profile: nightly, verdict: incomplete}
            exp_annotations: {summary: The last nightly run left links untested}

  - name: a suspect switch port alerts for an hour, and a note does not
    interval: 5m
    input_series:
      - series: fabric_probe_finding{source="measured", profile="switches", severity="suspect", code="lossy", part="a:p1--b:p2"}
        values: 1 stale
      - series: fabric_probe_finding{source="measured", profile="switches", severity="note", code="lossy", part="a:p2--b:p3"}
        values: 1x20
    alert_rule_test:
      - eval_time: 30m
        alertname: FabricSwitchPortSuspect
        exp_alerts:
          - exp_labels: {severity: warning, source: measured, profile: switches, code: lossy, part: "a:p1--b:p2"}
            exp_annotations:
              summary: "lossy: a:p1--b:p2"
              description: Seen at the switch ports. journalctl -u fabric-probe-switches gives the evidence.
      - {eval_time: 70m, alertname: FabricSwitchPortSuspect}

  - name: a reading of the switches that has stopped alerts
    interval: 5m
    input_series:
      - series: fabric_probe_last_run_timestamp_seconds{source="measured", profile="switches"}
        values: 0+300x6 1800x12
    alert_rule_test:
      - {eval_time: 45m, alertname: FabricSwitchesUnread}
      - eval_time: 70m
        alertname: FabricSwitchesUnread
        exp_alerts:
          - exp_labels: {severity: warning, source: measured, profile: switches}
            exp_annotations: {summary: Some or all switch ports are not being read}
