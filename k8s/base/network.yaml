apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: autofly-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: autofly-gateway}
  policyTypes: [Ingress, Egress] # it calls nobody
  ingress:
    - ports: [{port: 5555}]
    - ports: [{port: 5556}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: autofly-stages}
    - ports: [{port: 8800}] # for Prometheus, with its token
      from: [{namespaceSelector: {}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: autofly-stages
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: autofly-stages}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: autofly-stages}
    - ports: [{port: 8265}, {port: 8000}] # the operator applies the config, and asks after the proxy
      from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
    - ports: [{port: 8080}] # for Prometheus, with Ray's token
      from: [{namespaceSelector: {}}]
