apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: autofly-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
