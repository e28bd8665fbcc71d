# Moorage with real containers, for one's own machine. See docs/install.md.
name: moorage

x-moorage: &moorage
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  MOORAGE_KUBECONFIG: /var/lib/moorage/kubeconfig
  MOORAGE_KEYCLOAK_URL: http://keycloak:8080
  MOORAGE_KEYCLOAK_REALM: moorage
  MOORAGE_KEYCLOAK_CLIENT_SECRET: ${LOCAL_CLIENT_SECRET:-moorage}

services:
  moorage:
    <<: *moorage
    environment:
      <<: *settings
      MOORAGE_DATABASE_URL: postgresql://moorage:moorage@postgres/moorage
      MOORAGE_KEYCLOAK_PUBLIC_URL: &issuer http://localhost:${LOCAL_KEYCLOAK_PORT:-8180}
      # Homes need ReadWriteMany, which k3s's storage does not offer.
      MOORAGE_HOMES: "false"
    ports: ["127.0.0.1:${LOCAL_MOORAGE_PORT:-8080}:8080"]
    volumes: ["moorage:/var/lib/moorage:ro"]
    depends_on:
      prepare: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8080/readyz")
      interval: 5s
      start_period: 2m
    stop_grace_period: 30s

  # Installs the definitions, the RBAC rules and the realm, and writes Moorage's kubeconfig.
  prepare:
    <<: *moorage
    entrypoint: [python, -m, graphql_api.devstack.compose]
    environment:
      <<: *settings
      KUBECONFIG: /k3s/kubeconfig
      KUBERNETES_URL: https://k3s:6443
      KEYCLOAK_ADMIN: admin
      KEYCLOAK_ADMIN_PASSWORD: &password ${LOCAL_ADMIN_PASSWORD:-admin}
      MOORAGE_ADMIN_PASSWORD: *password
    volumes: ["k3s-kubeconfig:/k3s:ro", "moorage:/var/lib/moorage"]
    depends_on:
      k3s: {condition: service_healthy}
      keycloak: {condition: service_started}

  keycloak:
    image: quay.io/keycloak/keycloak:26.7.3
    command: [start-dev]
    environment:
      # Tokens name this issuer, whether they were fetched by a browser or by another container.
      KC_HOSTNAME: *issuer
      KC_BOOTSTRAP_ADMIN_USERNAME: admin
      KC_BOOTSTRAP_ADMIN_PASSWORD: *password
    ports: ["127.0.0.1:${LOCAL_KEYCLOAK_PORT:-8180}:8080"]
    volumes: ["keycloak:/opt/keycloak/data"]

  postgres:
    image: postgres:18.4
    environment:
      POSTGRES_USER: moorage
      POSTGRES_PASSWORD: moorage
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # By TCP, since the server that fills a new volume listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=moorage]
      interval: 3s
      start_period: 1m

  k3s:
    image: rancher/k3s:v1.34.3-k3s1
    command: [server, --tls-san=k3s, "--disable=traefik,servicelb,metrics-server"]
    # The node's name, which must outlast the container.
    hostname: k3s
    privileged: true
    environment:
      K3S_KUBECONFIG_OUTPUT: /output/kubeconfig
      K3S_KUBECONFIG_MODE: "644"
    ports: ["127.0.0.1:${LOCAL_K3S_PORT:-6443}:6443"]
    tmpfs: [/run, /var/run]
    volumes:
      - k3s:/var/lib/rancher/k3s
      - k3s-node:/etc/rancher/node
      - k3s-kubeconfig:/output
    healthcheck:
      test: [CMD, kubectl, --kubeconfig=/output/kubeconfig, get, --raw=/readyz]
      interval: 3s
      start_period: 3m

volumes:
  k3s:
  k3s-kubeconfig:
  k3s-node:
  keycloak:
  moorage:
  postgres:
