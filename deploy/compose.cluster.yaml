# Over compose.yaml: three NATS nodes, and two of each service.
# `make up CLUSTER=1` starts it.

x-client: &client
  environment: &cluster
    BIDPROOF_NATS_URL: tls://nats-1:4222,tls://nats-2:4222,tls://nats-3:4222

x-pair: &pair
  deploy: { replicas: 2 }
  environment: *cluster
  depends_on:
    nats-2: { condition: service_healthy }
    nats-3: { condition: service_healthy }

services:
  init:
    command:
      - init
      - /bidproof
      - --keep
      - --database=postgres:5432
      - --node=nats-1:4222
      - --node=nats-2:4222
      - --node=nats-3:4222
      - --route-port=6222
      - --public-name=${BIDPROOF_PUBLIC_NAME:-localhost}
    volumes:
      - nats-2:/bidproof/nodes/2
      - nats-3:/bidproof/nodes/3

  nats-1:
    labels:
      # A lone server is replaced, and so reads its new configuration.
      bidproof.cluster: "true"

  nats-2:
    extends: { file: compose.yaml, service: nats-1 }
    volumes:
      - nats-2:/node:nocopy
    ports: !override ["${BIDPROOF_NATS_BIND:-127.0.0.1}:4223:4222"]
    healthcheck:
      test: [CMD, wget, -q, -O, "-", "http://nats-2:8222/healthz"]

  nats-3:
    extends: { file: compose.yaml, service: nats-1 }
    volumes:
      - nats-3:/node:nocopy
    ports: !override ["${BIDPROOF_NATS_BIND:-127.0.0.1}:4224:4222"]
    healthcheck:
      test: [CMD, wget, -q, -O, "-", "http://nats-3:8222/healthz"]

  ledger: *pair
  auctioneer: *pair
  verifier: *pair
  decisions: *pair

  gateway: *client

  # Not a replica, since it needs a published port of its own.
  gateway-2:
    <<: *client
    extends: { file: compose.yaml, service: gateway }
    ports: !override ["${BIDPROOF_GATEWAY_BIND:-127.0.0.1}:8421:8420"]

  admin: *client
  enroll: *client
  agent-1: *client
  agent-2: *client
  agent-3: *client

volumes:
  nats-2:
  nats-3:
