groups:
  - name: autofly
    rules:
      - alert: AutoFlyGatewayDown
        expr: up{job="autofly"} == 0 or absent(up{job="autofly"})
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "The gateway does not answer, so no drone gets commands."}
      - alert: AutoFlyStageMissing
        expr: autofly_replicas == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.stage }} has no replica."}
      - alert: AutoFlyCommandsOld
        expr: histogram_quantile(0.95, rate(autofly_command_age_seconds_bucket[1m])) > 0.2
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "One command in twenty is over 0.2 s old, from where drones slow down."}
      - alert: AutoFlyFramesLost
        # A superseded frame made way for a newer one, and is no loss.
        expr: >-
          sum without (reason) (rate(autofly_drops_total{reason!="superseded"}[2m]))
          > 0.05 * rate(autofly_frame_latency_seconds_count[2m])
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Over one frame in twenty gets no action."}
      - alert: AutoFlyDronesHovering
        expr: >-
          rate(autofly_interventions_total{rule=~"stale_.*|frozen_camera|non_finite"}[1m]) > 1
        for: 30s
        labels: {severity: warning}
        annotations: {summary: "Drones are being made to hover: {{ $labels.rule }}."}
      - alert: AutoFlyCollision
        expr: increase(autofly_missions_total{outcome="collision"}[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "A mission has ended in a collision."}
