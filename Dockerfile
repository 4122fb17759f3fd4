# The RL environment. See docs/serve.md.
#
#   docker build -t kettlecorn .
#   docker run --gpus all -p 127.0.0.1:8000:8000 -e KETTLECORN_TOKEN -v episodes:/data kettlecorn
#
# The base has nvcc, for answers in CUDA C++. For Triton alone, --build-arg BASE=ubuntu:24.04 is enough.
ARG BASE=nvidia/cuda:13.0.1-devel-ubuntu24.04
# The same release as the base, since the wheel needs its libraries.
ARG BUILDER=ubuntu:24.04

FROM ${BUILDER} AS wheel
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    ca-certificates cmake g++ ninja-build python3-dev python3-venv \
    libcli11-dev libfmt-dev libxxhash-dev nlohmann-json3-dev \
    libcurl4-openssl-dev libseccomp-dev libsqlite3-dev libssl-dev \
    libarchive-dev libacl1-dev libbz2-dev liblz4-dev liblzma-dev libzstd-dev nettle-dev zlib1g-dev \
    && apt-get satisfy -y --no-install-recommends "libboost-dev (>= 1.81) | libboost1.81-dev"
COPY . /source
RUN python3 -m venv /build && /build/bin/pip wheel --no-deps --wheel-dir /wheels /source

FROM ${BASE}
# Triton compiles its launchers against Python's headers, and load_inline needs ninja.
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    ca-certificates curl g++ libseccomp2 libsqlite3-0 ninja-build python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,from=wheel,source=/wheels,target=/wheels \
    --mount=type=bind,source=requirements-dev.txt,target=/pins.txt \
    python3 -m venv /opt/kettlecorn \
    && /opt/kettlecorn/bin/pip install --no-cache-dir --constraint /pins.txt /wheels/*.whl
RUN useradd --create-home kettlecorn && install -d -o kettlecorn /data
USER kettlecorn
ENV PATH=/opt/kettlecorn/bin:$PATH
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8000/health"]
ENTRYPOINT ["kettlecorn", "serve", "--host", "0.0.0.0", "--port", "8000", "--run-dir", "/data"]
