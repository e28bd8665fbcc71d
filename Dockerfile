ARG PYTHON_IMAGE=python:3.11-slim-trixie

FROM ${PYTHON_IMAGE} AS build
RUN pip install --no-cache-dir uv==0.13.15
# The root is read-only when it runs, so what is not compiled here is compiled at every start.
ENV UV_PROJECT_ENVIRONMENT=/opt/moorage/venv UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1 \
    UV_COMPILE_BYTECODE=1 MOORAGE_CACHE_DIR=/opt/moorage/cache
WORKDIR /src
# The dependencies come first, so that a change of code reuses their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY README.md LICENSE ./
COPY migrations migrations
COPY graphql_api graphql_api
# Files keep the modes of the checkout, which may let only their owner read them.
RUN uv sync --frozen --no-dev --no-editable \
    && /opt/moorage/venv/bin/moorage fetch-playground \
    && chmod -R a+rX /opt/moorage

FROM ${PYTHON_IMAGE}
LABEL org.opencontainers.image.title=Moorage org.opencontainers.image.licenses=Apache-2.0
RUN groupadd --gid 10001 moorage \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/moorage moorage \
    && install -d -o 10001 -g 10001 /var/lib/moorage
COPY --from=build /opt/moorage /opt/moorage
ENV PATH=/opt/moorage/venv/bin:$PATH PYTHONUNBUFFERED=1 \
    MOORAGE_CACHE_DIR=/opt/moorage/cache MOORAGE_HOST=0.0.0.0
# By number, so that a kubelet can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/moorage
EXPOSE 8080
ENTRYPOINT ["moorage"]
CMD ["serve"]
