# Each worker has one GPU, which holds all four stages or one more decoder.
- op: replace
  path: /spec/rayClusterConfig/headGroupSpec/template/spec/containers/0/env/0
  value: {name: AUTOFLY_DEVICE, value: gpu}
- op: replace
  path: /spec/rayClusterConfig/workerGroupSpecs/0/template/spec/containers/0/env/0
  value: {name: AUTOFLY_DEVICE, value: gpu}
- op: replace
  path: /spec/rayClusterConfig/workerGroupSpecs/0/template/spec/containers/0/resources
  value:
    requests: {cpu: "4", memory: 16Gi}
    limits: {memory: 16Gi, nvidia.com/gpu: 1}
- op: add
  path: /spec/rayClusterConfig/workerGroupSpecs/0/template/spec/tolerations
  value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
