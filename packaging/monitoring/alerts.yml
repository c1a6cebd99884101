# Prometheus's alerting rules for the metrics of `weft metrics`. Add this file to `rule_files`.
# A server goes on serving in each of these cases, so none is more than a warning.
groups:
  - name: weft
    rules:
      - alert: WeftArbiterDown
        expr: weft_arbiter_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The arbiter on {{ $labels.instance }} does not answer"
          description: "Its servers compete with batch work. Run `weft doctor` there."

      - alert: WeftServerUnhosted
        expr: weft_unit_state{state="unhosted"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.unit $labels.name (print $labels.namespace "/" $labels.pod) }} on {{ $labels.instance }} runs without Weft'
          description: "`weft status` gives the reason and the remedy."

      - alert: WeftServerHasNoCores
        expr: avg_over_time(weft_unit_state{state="no-cores"}[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.unit $labels.name (print $labels.namespace "/" $labels.pod) }} on {{ $labels.instance }} gets no cores'
          description: "`weft status` gives the reason and the remedy."

      - alert: WeftShortOfCores
        expr: rate(weft_unit_short_of_cores_seconds_total[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.unit $labels.name (print $labels.namespace "/" $labels.pod) }} on {{ $labels.instance }} holds fewer cores than it asks for'
          description: "`weft status` says why its request is unmet."

      - alert: WeftWorkersDelayed
        expr: |
          histogram_quantile(0.99, rate(weft_unit_ready_delay_seconds_bucket[5m])) > 0.001
          and rate(weft_unit_ready_delay_seconds_count[5m]) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Ready workers of {{ or $labels.unit $labels.name (print $labels.namespace "/" $labels.pod) }} on {{ $labels.instance }} wait to run'
          description: "Give it more cores with `weft set`, or look for slow requests."

      - alert: WeftWorkersStall
        expr: rate(weft_unit_departures_total{cause="stall"}[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Workers of {{ or $labels.unit $labels.name (print $labels.namespace "/" $labels.pod) }} on {{ $labels.instance }} keep each other from their cores'
          description: "Look for requests that block or run for long, or run `weft off`."

      - alert: WeftNoRealTimePriority
        expr: max without (pid, uid, mode) (weft_app_protection{protection="nice"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.pod }} in {{ $labels.namespace }}/{{ . }}{{ end }} on {{ $labels.instance }} gets no real-time priority"
          description: "`weft status` gives the reason and the remedy."

      - alert: WeftCoresNotExclusive
        expr: weft_warnings > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Granted cores on {{ $labels.instance }} are not exclusive"
          description: "`weft status` lists the warnings."

      - alert: WeftForcedPreemptions
        expr: rate(weft_forced_preemptions_total[5m]) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The arbiter on {{ $labels.instance }} keeps taking cores by force"
          description: "The column FORCED of `weft status` shows from whom."
