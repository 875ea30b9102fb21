# Draining a node must not take the gateway or the last worker from drones in the air.
# When they have landed, delete the pod yourself, and the drain goes on.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: autofly-gateway
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: autofly-gateway}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: autofly-stages
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: autofly-stages, ray.io/node-type: worker}
