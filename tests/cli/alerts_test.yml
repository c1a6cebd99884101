# For `promtool test rules`. Each test has series that must raise its alert, and some that must not.
rule_files: [../../packaging/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: An outage counts, and a restart does not
    interval: 1m
    input_series:
      - series: 'weft_arbiter_up{instance="a"}'
        values: 0x30
      - series: 'weft_arbiter_up{instance="b"}'
        values: 1x26 0 0 0 0
    alert_rule_test:
      - {alertname: WeftArbiterDown, eval_time: 4m, exp_alerts: []}
      - alertname: WeftArbiterDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "The arbiter on a does not answer"
              description: "Its servers compete with batch work. Run `weft doctor` there."

  - name: A server that stays unhosted counts, and one that joins late does not
    interval: 1m
    input_series:
      - series: 'weft_unit_state{instance="a", name="redis", state="unhosted"}'
        values: 1x30
      - series: 'weft_unit_state{instance="a", unit="nginx.service", state="unhosted"}'
        values: 1x9 0x20
      - series: 'weft_unit_state{instance="a", unit="nginx.service", state="hosted"}'
        values: 0x9 1x20
    alert_rule_test:
      - {alertname: WeftServerUnhosted, eval_time: 4m, exp_alerts: []}
      - alertname: WeftServerUnhosted
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, name: redis, state: unhosted}
            exp_annotations:
              summary: "redis on a runs without Weft"
              description: "`weft status` gives the reason and the remedy."

  - name: A pod is named with its namespace
    interval: 1m
    input_series:
      - series: 'weft_unit_state{instance="a", namespace="shop", pod="cache-0", container="c", state="unhosted"}'
        values: 1x30
      - series: 'weft_app_protection{instance="a", name="redis", pid="7", namespace="shop", pod="cache-0", protection="nice"}'
        values: 1x30
    alert_rule_test:
      - alertname: WeftServerUnhosted
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, namespace: shop, pod: cache-0, container: c, state: unhosted}
            exp_annotations:
              summary: "shop/cache-0 on a runs without Weft"
              description: "`weft status` gives the reason and the remedy."
      - alertname: WeftNoRealTimePriority
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, name: redis, namespace: shop, pod: cache-0, protection: nice}
            exp_annotations:
              summary: "redis in shop/cache-0 on a gets no real-time priority"
              description: "`weft status` gives the reason and the remedy."

  - name: A core now and then does not hide a lack of cores
    interval: 1m
    input_series:
      - series: 'weft_unit_state{instance="a", unit="nginx.service", state="no-cores"}'
        values: 1x24 0 1x4
      - series: 'weft_unit_state{instance="a", name="redis", state="no-cores"}'
        values: 0x24 1 0x4
    alert_rule_test:
      - {alertname: WeftServerHasNoCores, eval_time: 4m, exp_alerts: []}
      - alertname: WeftServerHasNoCores
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, unit: nginx.service, state: no-cores}
            exp_annotations:
              summary: "nginx.service on a gets no cores"
              description: "`weft status` gives the reason and the remedy."

  - name: Short waits for a grant do not count
    interval: 1m
    input_series:
      - series: 'weft_unit_short_of_cores_seconds_total{instance="a", unit="nginx.service"}'
        values: 0+45x30
      - series: 'weft_unit_short_of_cores_seconds_total{instance="a", name="redis"}'
        values: 0+6x30
    alert_rule_test:
      - {alertname: WeftShortOfCores, eval_time: 4m, exp_alerts: []}
      - alertname: WeftShortOfCores
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, unit: nginx.service}
            exp_annotations:
              summary: "nginx.service on a holds fewer cores than it asks for"
              description: "`weft status` says why its request is unmet."

  - name: Delays count only in the tail of a server that has traffic
    interval: 1m
    input_series:
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="nginx.service", le="0.001"}'
        values: 0+5700x30
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="nginx.service", le="0.002"}'
        values: 0+6000x30
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="nginx.service", le="+Inf"}'
        values: 0+6000x30
      - series: 'weft_unit_ready_delay_seconds_count{instance="a", unit="nginx.service"}'
        values: 0+6000x30
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="fast.service", le="0.001"}'
        values: 0+5990x30
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="fast.service", le="0.002"}'
        values: 0+6000x30
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="fast.service", le="+Inf"}'
        values: 0+6000x30
      - series: 'weft_unit_ready_delay_seconds_count{instance="a", unit="fast.service"}'
        values: 0+6000x30
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="idle.service", le="0.001"}'
        values: 0+0x30
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="idle.service", le="0.002"}'
        values: 0+60x30
      - series: 'weft_unit_ready_delay_seconds_bucket{instance="a", unit="idle.service", le="+Inf"}'
        values: 0+60x30
      - series: 'weft_unit_ready_delay_seconds_count{instance="a", unit="idle.service"}'
        values: 0+60x30
    alert_rule_test:
      - {alertname: WeftWorkersDelayed, eval_time: 4m, exp_alerts: []}
      - alertname: WeftWorkersDelayed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, unit: nginx.service}
            exp_annotations:
              summary: "Ready workers of nginx.service on a wait to run"
              description: "Give it more cores with `weft set`, or look for slow requests."

  - name: Departures count only if a stall caused them
    interval: 1m
    input_series:
      - series: 'weft_unit_departures_total{instance="a", unit="nginx.service", cause="stall"}'
        values: 0+120x30
      - series: 'weft_unit_departures_total{instance="a", name="redis", cause="stall"}'
        values: 0+6x30
      - series: 'weft_unit_departures_total{instance="a", name="redis", cause="wait"}'
        values: 0+6000x30
    alert_rule_test:
      - {alertname: WeftWorkersStall, eval_time: 4m, exp_alerts: []}
      - alertname: WeftWorkersStall
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, unit: nginx.service, cause: stall}
            exp_annotations:
              summary: "Workers of nginx.service on a keep each other from their cores"
              description: "Look for requests that block or run for long, or run `weft off`."

  - name: The alert lasts through a change of pid
    interval: 1m
    input_series:
      - series: 'weft_app_protection{instance="a", name="redis", pid="1", protection="nice"}'
        values: 1x22 stale
      - series: 'weft_app_protection{instance="a", name="redis", pid="2", protection="nice"}'
        values: _x23 1x7
      - series: 'weft_app_protection{instance="a", name="idle", pid="3", protection="none"}'
        values: 1x30
    alert_rule_test:
      - {alertname: WeftNoRealTimePriority, eval_time: 4m, exp_alerts: []}
      - alertname: WeftNoRealTimePriority
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, name: redis, protection: nice}
            exp_annotations:
              summary: "redis on a gets no real-time priority"
              description: "`weft status` gives the reason and the remedy."

  - name: A warning that lasts counts
    interval: 1m
    input_series:
      - series: 'weft_warnings{instance="a"}'
        values: 2x30
      - series: 'weft_warnings{instance="b"}'
        values: 0x27 1 1 1
    alert_rule_test:
      - {alertname: WeftCoresNotExclusive, eval_time: 4m, exp_alerts: []}
      - alertname: WeftCoresNotExclusive
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Granted cores on a are not exclusive"
              description: "`weft status` lists the warnings."

  - name: A forced preemption now and then does not count
    interval: 1m
    input_series:
      - series: 'weft_forced_preemptions_total{instance="a"}'
        values: 0+60x30
      - series: 'weft_forced_preemptions_total{instance="b"}'
        values: 0+1x30
    alert_rule_test:
      - {alertname: WeftForcedPreemptions, eval_time: 4m, exp_alerts: []}
      - alertname: WeftForcedPreemptions
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "The arbiter on a keeps taking cores by force"
              description: "The column FORCED of `weft status` shows from whom."
