# Alerts on fabric-probe's metrics. List this file under rule_files in prometheus.yml; docs/metrics.md has the rest.
groups:
  - name: fabric-probe
    rules:
      # A lossless fabric resends nothing, so the threshold is low. The wait lets one burst pass.
      - alert: FabricLinkRetrying
        expr: fabric_probe_link_retries_per_second{source="measured"} > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.link }} resends {{ $value | humanize }} packets a second'
          description: 'The cause may be its partner. Probe it: fabric-probe --per-link --link {{ $labels.link }}'

      # From `fabric-probe history --metrics`. It ends when a later test clears the fault, whatever runs come between.
      - alert: FabricFaultOpen
        expr: fabric_probe_open_fault{source="measured"} > 0
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.code }}: {{ or $labels.link $labels.host $labels.part }}'
          description: 'No later test has cleared it. fabric-probe history gives the evidence.'

      # Where the fleet's state is exported, the alert above speaks for the probes. The finding's own severity label
      # gives way to the alert's.
      - alert: FabricFaultConfirmed
        expr: >
          fabric_probe_finding{source="measured", severity="fault", profile!="history"} > 0
          unless (fabric_probe_finding{profile=~"prejob|nightly|soak"} and on (source) fabric_probe_open_faults)
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.code }}: {{ or $labels.link $labels.host $labels.part $labels.scope }}'
          description: 'Confirmed by the {{ $labels.profile }} check. fabric-probe report gives the evidence.'

      # Old or vanished metrics would leave a repaired fault open, or end an alert with no repair.
      - alert: FabricHistoryStale
        expr: time() - max(last_over_time(fabric_probe_history_timestamp_seconds{source="measured"}[7d])) > 26 * 3600
        labels:
          severity: warning
        annotations:
          summary: 'The open faults were last worked out {{ $value | humanizeDuration }} ago'

      # Errors come with load, so one bad reading in the hour is enough. A confirmed fault alerts by the rule above.
      - alert: FabricSwitchPortSuspect
        expr: max_over_time(fabric_probe_finding{source="measured", profile="switches", severity="suspect"}[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.code }}: {{ or $labels.link $labels.part $labels.scope }}'
          description: 'Seen at the switch ports. journalctl -u fabric-probe-switches gives the evidence.'

      - alert: FabricSwitchesUnread
        expr: >
          fabric_probe_verdict{source="measured", profile="switches", verdict="incomplete"} == 1
          or time() - fabric_probe_last_run_timestamp_seconds{source="measured", profile="switches"} > 900
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'Some or all switch ports are not being read'

      # A day, and two hours for a late start and the run itself.
      - alert: FabricNightlyRunOverdue
        expr: time() - max(fabric_probe_last_run_timestamp_seconds{source="measured", profile="nightly"}) > 26 * 3600
        labels:
          severity: warning
        annotations:
          summary: 'The last nightly run began {{ $value | humanizeDuration }} ago'

      - alert: FabricNightlyRunMissing
        expr: absent(fabric_probe_last_run_timestamp_seconds{source="measured", profile="nightly"})
        for: 26h
        labels:
          severity: warning
        annotations:
          summary: 'No nightly run has left metrics: it never ran, or its file is not being scraped'

      # It renews the timestamp, yet may have tested nothing.
      - alert: FabricNightlyRunIncomplete
        expr: fabric_probe_verdict{source="measured", profile="nightly", verdict="incomplete"} == 1
        labels:
          severity: warning
        annotations:
          summary: 'The last nightly run left links untested'
