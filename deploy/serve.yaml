# The one Ray Serve config. `autofly up`, compose and Kubernetes all run it.
proxy_location: EveryNode # KubeRay's probes need the proxy. Elsewhere it is turned off.
applications:
  - &autofly
    name: autofly
    route_prefix: /autofly
    import_path: autofly_services.deployments:application
    # args: {checkpoint: /checkpoints/mine}
    deployments:
      - {name: depth, num_replicas: 1}
      - {name: vision, num_replicas: 1}
      - {name: projector, num_replicas: 1}
      - name: decoder
        autoscaling_config:
          # For a fixed count, give these two the same number.
          min_replicas: 1
          max_replicas: 8
          policy: {policy_function: "autofly_services.scaling:policy"}
          upscale_delay_s: 3
          downscale_delay_s: 120
          look_back_period_s: 4
          metrics_interval_s: 1

  # To change the checkpoint while drones fly, add a second application. Once they have moved to it, delete the first.
  # - {<<: *autofly, name: next, route_prefix: /next, args: {checkpoint: /checkpoints/next}}
