apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: autofly-gateway
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: autofly-gateway}
  podMetricsEndpoints:
    - port: http
      interval: 5s
      relabelings: [{targetLabel: job, replacement: autofly}]
      authorization:
        credentials: {name: autofly-services, key: metrics.token}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: autofly-stages
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: autofly-stages}
  podMetricsEndpoints:
    - port: metrics # KubeRay adds it to each pod
      authorization:
        credentials: {name: autofly-services, key: auth_token}
