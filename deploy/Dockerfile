# From the top of the repository:
#   docker build -f deploy/Dockerfile -t airlint .
#   docker build -f deploy/Dockerfile -t airlint:cuda --target cuda .

FROM rust:1.95-bookworm AS build
WORKDIR /src
# libtorch is a large download, so it gets a layer that changes of the code leave alone.
COPY deploy/setup.sh deploy/
RUN deploy/setup.sh build
COPY . .
RUN make package

FROM debian:bookworm-slim AS runtime
# Docker passes no capability on to a user other than root, so the file carries it.
RUN --mount=from=build,source=/src/target,target=/built \
    apt-get update \
    && apt-get install -y --no-install-recommends /built/airlint_*.deb ca-certificates libcap2-bin \
    && rm -rf /var/lib/apt/lists/* \
    && setcap cap_net_raw=ep /usr/bin/airlint
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/airlint
ENTRYPOINT ["airlint"]
CMD ["--help"]

FROM python:3.11-slim-bookworm AS wheels
COPY deploy/setup.sh /
RUN pip install --no-cache-dir --no-compile --target /opt/torch "torch==$(sed -n 's/^TORCH=//p' /setup.sh)"

# The same program on the whole of libtorch. NVIDIA's container toolkit brings the driver.
FROM runtime AS cuda
COPY --from=wheels /opt/torch /opt/torch
RUN rm -r /usr/lib/airlint && ln -s /opt/torch/torch/lib /usr/lib/airlint
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER airlint

FROM runtime AS cpu
USER airlint
