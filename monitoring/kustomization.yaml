apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: autofly-dashboards
    files: [grafana/dashboards/latency.json, grafana/dashboards/fleet.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
