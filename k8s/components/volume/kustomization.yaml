# One volume that all workers share: your checkpoints in checkpoints/, and downloads and compiled kernels in cache/.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [claim.yaml]
patches:
  - target: {kind: RayService}
    patch: |
      - op: replace
        path: /spec/rayClusterConfig/workerGroupSpecs/0/template/spec/volumes/0
        value: {name: data, persistentVolumeClaim: {claimName: autofly-data}}
