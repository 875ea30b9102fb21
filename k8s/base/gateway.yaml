apiVersion: apps/v1
kind: Deployment
metadata:
  name: autofly-gateway
spec:
  # One broker holds all the queues. A larger fleet is split over whole stacks, each in a namespace of its own.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: autofly-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: autofly-gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: autofly
          command: [autofly, gateway, --host, 0.0.0.0, --keys, /keys]
          ports:
            - {name: drones, containerPort: 5555}
            - {name: replicas, containerPort: 5556}
            - {name: http, containerPort: 8800}
          # Not /readyz: that waits for the stages, and they can only connect to a pod that is ready.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 20
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 1Gi} # no limit on the CPU: throttling would delay every frame
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: services, mountPath: /keys/server.key, subPath: server.key, readOnly: true}
            - {name: services, mountPath: /keys/services, readOnly: true}
            - {name: drones, mountPath: /keys/authorised, readOnly: true}
      volumes:
        - name: services
          secret:
            secretName: autofly-services
            defaultMode: 0440
            items:
              - {key: server.key, path: server.key}
              - {key: stages.key, path: stages.key}
              - {key: console.token, path: console.token}
              - {key: metrics.token, path: metrics.token}
        - name: drones
          secret: {secretName: autofly-drones, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: autofly-gateway
spec:
  selector: {app.kubernetes.io/name: autofly-gateway}
  ports:
    - {name: replicas, port: 5556, targetPort: replicas}
    - {name: http, port: 8800, targetPort: http}
---
# The one way in from outside the cluster. It takes only the keys in the Secret autofly-drones.
apiVersion: v1
kind: Service
metadata:
  name: autofly-drones
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: autofly-gateway}
  ports:
    - {name: drones, port: 5555, targetPort: drones}
