apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../deploy, gateway.yaml, stages.yaml, network.yaml, disruption.yaml]
replacements:
  - source: {kind: ConfigMap, name: serve-config, fieldPath: "data.[serve.yaml]"}
    targets:
      - select: {kind: RayService}
        fieldPaths: [spec.serveConfigV2]
