# A plain login image. Any base will do that has apt, such as one with CUDA.
ARG BASE_IMAGE=debian:trixie-slim

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="Moorage login" org.opencontainers.image.licenses=Apache-2.0
# The package makes host keys, which every copy of the image would share.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates curl git less nano openssh-client openssh-server procps rsync tmux \
    && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_*
COPY moorage-login /usr/local/bin/
ENV LANG=C.UTF-8
EXPOSE 30123
ENTRYPOINT ["/bin/bash", "/usr/local/bin/moorage-login"]
