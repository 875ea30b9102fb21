apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: autofly
resources: [../../base]
components:
  - ../../components/monitors # delete this line if the cluster has no Prometheus operator
  # - ../../components/volume # for your own checkpoints; it needs ReadWriteMany storage
images:
  - {name: autofly, newName: registry.example/autofly, newTag: cpu-0.7.0}
