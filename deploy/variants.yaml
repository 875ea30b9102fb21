# What AUTOFLY_DEVICE, AUTOFLY_CAMERA and AUTOFLY_AIRSIM choose between in compose.yaml.
services:
  pictures-airsim: # of the embedded simulator
    environment: {AUTOFLY_CHECKPOINT: "${AUTOFLY_CHECKPOINT:-nano}", AUTOFLY_DEPTH: "${AUTOFLY_DEPTH:-}"}
    image: autofly-stages${AUTOFLY_CHECKPOINT:+-pull}
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile, args: {MORE_EXTRAS: "${AUTOFLY_CHECKPOINT:+pull}"}}

  pictures-realsense: &real
    environment: {AUTOFLY_CHECKPOINT: "${AUTOFLY_CHECKPOINT:-small}", AUTOFLY_DEPTH: "${AUTOFLY_DEPTH:-}"}
    image: autofly-stages-pull
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile, args: {MORE_EXTRAS: pull}}
  pictures-airsim-elsewhere: *real
  pictures-realsense-elsewhere: *real

  device-cpu:
    extends: &pictures {service: "pictures-${AUTOFLY_CAMERA:-airsim}${AUTOFLY_AIRSIM:+-elsewhere}"}

  device-gpu:
    extends: *pictures
    image: autofly-stages-gpu # a name of its own, or compose would reuse the processor's image
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile, args: {EXTRAS: "gpu,serve"}}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  camera-airsim:
    extra_hosts: ["host.docker.internal:host-gateway"]

  camera-realsense:
    # The camera comes back under new device numbers after each reset, so it is allowed by kind: video and USB.
    volumes: ["/dev:/dev"]
    device_cgroup_rules: ["c 81:* rw", "c 189:* rw"]
    group_add: [video, plugdev]
