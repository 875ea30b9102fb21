# promtool test rules monitoring/alerts.test.yml
# In each test all is well for five minutes, and then one thing goes wrong.
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - interval: 30s
    input_series:
      - {series: 'up{job="autofly"}', values: 1x10 0x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: AutoFlyGatewayDown}
      - eval_time: 7m
        alertname: AutoFlyGatewayDown
        exp_alerts:
          - exp_labels: {severity: critical, job: autofly}
            exp_annotations: {summary: "The gateway does not answer, so no drone gets commands."}

  - interval: 30s
    input_series:
      - {series: 'autofly_replicas{stage="depth"}', values: 1x20}
      - {series: 'autofly_replicas{stage="decoder"}', values: 1x4 0 1x4 0x10} # a short gap is Serve replacing it
    alert_rule_test:
      - {eval_time: 2m45s, alertname: AutoFlyStageMissing}
      - eval_time: 8m
        alertname: AutoFlyStageMissing
        exp_alerts:
          - exp_labels: {severity: critical, stage: decoder}
            exp_annotations: {summary: "decoder has no replica."}

  - interval: 30s
    input_series:
      - {series: 'autofly_command_age_seconds_bucket{le="0.1"}', values: 0+600x10 6000+300x10}
      - {series: 'autofly_command_age_seconds_bucket{le="0.3"}', values: 0+600x21}
      - {series: 'autofly_command_age_seconds_bucket{le="+Inf"}', values: 0+600x21}
    alert_rule_test:
      - {eval_time: 5m, alertname: AutoFlyCommandsOld}
      - eval_time: 9m
        alertname: AutoFlyCommandsOld
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "One command in twenty is over 0.2 s old, from where drones slow down."}

  - interval: 30s
    input_series:
      - {series: autofly_frame_latency_seconds_count, values: 0+600x21}
      - {series: 'autofly_drops_total{reason="superseded"}', values: 0+600x21}
      - {series: 'autofly_drops_total{reason="lease_expired"}', values: 0x10 0+90x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: AutoFlyFramesLost}
      - eval_time: 9m
        alertname: AutoFlyFramesLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over one frame in twenty gets no action."}

  - interval: 30s
    input_series:
      - {series: 'autofly_interventions_total{rule="acceleration"}', values: 0+300x21}
      - {series: 'autofly_interventions_total{rule="stale_command"}', values: 0x10 0+300x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: AutoFlyDronesHovering}
      - eval_time: 9m
        alertname: AutoFlyDronesHovering
        exp_alerts:
          - exp_labels: {severity: warning, rule: stale_command}
            exp_annotations: {summary: "Drones are being made to hover: stale_command."}

  - interval: 30s
    input_series:
      - {series: 'autofly_missions_total{outcome="arrived"}', values: 0+1x21}
      - {series: 'autofly_missions_total{outcome="collision"}', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: AutoFlyCollision}
      - eval_time: 6m
        alertname: AutoFlyCollision
        exp_alerts:
          - exp_labels: {severity: critical, outcome: collision}
            exp_annotations: {summary: "A mission has ended in a collision."}
