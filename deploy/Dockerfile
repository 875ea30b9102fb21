# One image for each set of extras: "cpu,serve" for the gateway and the stages, "gpu,serve" for stages on a GPU,
# "sim" for the simulator, and "realsense" for a pilot. With "pull" as well, the stages can fetch `small`'s backbones.
ARG BASE=python:3.14.8-slim-bookworm

FROM ${BASE} AS build
ARG EXTRAS=cpu,serve
ARG MORE_EXTRAS=
WORKDIR /source
COPY . .
RUN python -m pip install --no-cache-dir --constraint constraints.txt --root /installed ".[${EXTRAS}${MORE_EXTRAS:+,$MORE_EXTRAS}]"

FROM ${BASE}
# libusb is for the RealSense, and wget for the health checks, KubeRay's too.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libusb-1.0-0 wget \
    && rm -rf /var/lib/apt/lists/*
# Into the system's own prefix: KubeRay starts Ray from a login shell, which forgets a virtual environment's PATH.
COPY --from=build /installed /
# Ray asks three clouds' metadata addresses where it is, unless that file exists in its home.
RUN install -d -o 65534 -g 65534 /home/autofly /keys /cache \
    && echo '{}' > /home/autofly/ray_bootstrap_config.yaml
ENV HOME=/home/autofly \
    XDG_CACHE_HOME=/cache \
    NUMBA_CACHE_DIR=/cache/numba \
    CUDA_CACHE_PATH=/cache/cuda \
    HF_HUB_DISABLE_TELEMETRY=1 \
    ORT_DISABLE_TELEMETRY=1 \
    RAY_worker_niceness=0 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled
# Prometheus's image runs as this user too, and so can read its token.
USER 65534:65534
WORKDIR /home/autofly
CMD ["autofly", "--help"]
