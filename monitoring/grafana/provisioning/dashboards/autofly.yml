apiVersion: 1
providers:
  - name: AutoFly
    type: file
    options: {path: /monitoring/grafana/dashboards}
