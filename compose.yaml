# `docker compose up` flies simulated missions. The settings, each AUTOFLY_SOMETHING, are in docs/deploy.md.
name: autofly

x-confined: &confined
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-server: &server
  context: .
  dockerfile: deploy/Dockerfile

x-health: &health
  interval: 3s
  timeout: 3s
  retries: 5
  start_period: 3m

services:
  keys:
    <<: *confined
    build: *server
    command: [autofly, keys, /keys, --drone, drone, --services]
    volumes: ["keys:/keys"]
    network_mode: none
    restart: "no"

  gateway:
    <<: *confined
    build: *server
    command: [autofly, gateway, --host, 0.0.0.0, --keys, /keys]
    volumes: ["keys:/keys:ro"]
    ports: ["127.0.0.1:5555:5555", "127.0.0.1:8800:8800"]
    depends_on:
      keys: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8800/healthz"]

  stages:
    <<: *confined
    extends: {file: deploy/variants.yaml, service: "device-${AUTOFLY_DEVICE:-cpu}"}
    command:
      - autofly
      - stages
      - --gateway=tcp://gateway:5556
      - --key=/keys/services/stages.key
      - --config=/deploy/serve.yaml
      - --device=${AUTOFLY_DEVICE:-cpu}
    volumes: ["keys:/keys:ro", "cache:/cache", "./deploy:/deploy:ro", "./checkpoints:/checkpoints:ro"]
    shm_size: 512m # Ray's object store does not fit in Docker's 64 MB
    stop_grace_period: 30s
    depends_on:
      gateway: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://gateway:8800/readyz"]
      start_period: 20m # `small` downloads its backbones at its first start

  simulator:
    <<: *confined
    build:
      <<: *server
      args: {EXTRAS: sim}
    command: [autofly, sim, --host, 0.0.0.0, "--suite=${AUTOFLY_SUITE:-seen}"]
    volumes: ["cache:/cache"]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/41451"]

  pilot: # with the camera's bridge, which is a process of its own in here
    <<: *confined
    extends: {file: deploy/variants.yaml, service: "camera-${AUTOFLY_CAMERA:-airsim}"}
    build:
      <<: *server
      args: {EXTRAS: realsense}
    command:
      - autofly
      - fly
      - --standby
      - --tour
      - --camera=${AUTOFLY_CAMERA:-airsim}
      - --airsim=${AUTOFLY_AIRSIM:-simulator:41451}
      - --server=tcp://gateway:5555
      - --key=/keys/drone.key
    volumes: ["keys:/keys:ro"]
    depends_on:
      stages: {condition: service_healthy}
      simulator: {condition: service_healthy}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command: [--config.file=/monitoring/prometheus.yml, --storage.tsdb.path=/prometheus]
    volumes: ["keys:/keys:ro", "./monitoring:/monitoring:ro", "metrics:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    depends_on:
      gateway: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    environment:
      # Anyone on this machine may look. There is no account, so there is no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /monitoring/grafana/dashboards/latency.json
      GF_PATHS_PROVISIONING: /monitoring/grafana/provisioning
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes: ["./monitoring:/monitoring:ro", "grafana:/var/lib/grafana"]
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]

volumes: {keys: {}, cache: {}, metrics: {}, grafana: {}}
