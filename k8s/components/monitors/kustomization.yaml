# For the Prometheus operator, and for Grafana's dashboard sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [monitors.yaml, ../../../monitoring]
