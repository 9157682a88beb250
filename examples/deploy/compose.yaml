# Three NATS servers and two cepd. Set CEPD_TOKEN and NATS_TOKEN, then: docker compose up --build
name: cepd

x-nats: &nats
  image: nats:2.12
  command: [--config, /etc/nats/nats.conf]
  restart: unless-stopped

x-nats-environment: &nats-environment
  # NATS reads a variable as it would its file, so the quotes keep a token that starts with a digit a text.
  NATS_TOKEN: '"${NATS_TOKEN:?set it to a secret}"'
  NATS_LISTEN: '"0.0.0.0:4222"'
  NATS_CLUSTER_LISTEN: '"0.0.0.0:6222"'
  NATS_ROUTES: '["nats://nats-1:6222", "nats://nats-2:6222", "nats://nats-3:6222"]'
  NATS_STORE: '"/data"'

x-cepd: &cepd
  build: {context: ../.., dockerfile: examples/deploy/Dockerfile}
  command: [serve, --config, /etc/cepd/cepd.yaml]
  environment:
    CEPD_TOKEN: ${CEPD_TOKEN:?set it to a secret}
    NATS_TOKEN: ${NATS_TOKEN:?set it to a secret}
    NATS_URLS: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
  depends_on: [nats-1, nats-2, nats-3]
  # cepd exits if NATS has not chosen its leaders yet.
  restart: unless-stopped
  stop_grace_period: 60s
  read_only: true

services:
  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-1}
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-1:/data"]
    ports: ["127.0.0.1:4222:4222"]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-2}
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-2:/data"]
    ports: ["127.0.0.1:4223:4222"]
  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-3}
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats-3:/data"]
    ports: ["127.0.0.1:4224:4222"]
  cepd-1:
    <<: *cepd
    hostname: cepd-1
    volumes: ["./cepd.yaml:/etc/cepd/cepd.yaml:ro", "./rules:/etc/cepd/rules:ro", "cepd-1:/data"]
    ports: ["127.0.0.1:8080:8080"]
  cepd-2:
    <<: *cepd
    hostname: cepd-2
    volumes: ["./cepd.yaml:/etc/cepd/cepd.yaml:ro", "./rules:/etc/cepd/rules:ro", "cepd-2:/data"]
    ports: ["127.0.0.1:8081:8080"]

volumes: {nats-1: {}, nats-2: {}, nats-3: {}, cepd-1: {}, cepd-2: {}}
