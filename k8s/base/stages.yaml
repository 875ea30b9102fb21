apiVersion: ray.io/v1
kind: RayService
metadata:
  name: autofly
spec:
  serveConfigV2: from deploy/serve.yaml
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token, secretName: autofly-services}
    # Serve adds decoder replicas, and Ray's autoscaler adds the pods for them.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      securityContext: &confined
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", node-ip-address: $POD_IP} # no replica runs on the head
      template:
        metadata:
          labels: {app.kubernetes.io/name: autofly-stages}
        spec:
          enableServiceLinks: false # they would set AUTOFLY_GATEWAY_PORT and the like
          securityContext: &unprivileged
            runAsNonRoot: true
            fsGroup: 65534
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray-head
              image: autofly
              env: &environment
                - {name: AUTOFLY_DEVICE, value: cpu}
                - {name: AUTOFLY_GATEWAY, value: "tcp://autofly-gateway:5556"}
                - {name: AUTOFLY_KEY, value: /keys/stages.key}
                # Told its address, Ray need not aim a socket at a public one to find it.
                - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              resources:
                requests: {cpu: 500m, memory: 4Gi}
                limits: {memory: 4Gi}
              securityContext: *confined
    workerGroupSpecs:
      - groupName: stages
        minReplicas: 1
        maxReplicas: 8
        # Ray's one CPU holds all four stages or two decoders; each replica computes on one thread.
        rayStartParams: {num-cpus: "1", node-ip-address: $POD_IP}
        template:
          metadata:
            labels: {app.kubernetes.io/name: autofly-stages}
          spec:
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext: *unprivileged
            containers:
              - name: ray-worker
                image: autofly
                env: *environment
                resources:
                  requests: {cpu: "2", memory: 3Gi}
                  limits: {memory: 3Gi}
                securityContext: *confined
                # KubeRay's own probe also wants Serve's proxy, which no frame needs.
                readinessProbe:
                  httpGet: {path: /api/local_raylet_healthz, port: 52365}
                  periodSeconds: 5
                volumeMounts:
                  - {name: key, mountPath: /keys, readOnly: true}
                  - {name: data, mountPath: /cache, subPath: cache}
                  - {name: data, mountPath: /checkpoints, subPath: checkpoints}
            volumes:
              - name: data # components/volume makes it last
                emptyDir: {}
              - name: key
                secret:
                  secretName: autofly-services
                  defaultMode: 0440
                  items: [{key: stages.key, path: stages.key}]
