# A whole market on one host. `make up` starts it, and docs/guides/operations.md explains it.
name: bidproof

x-confined: &confined
  user: "999:999"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: local # which rotates

x-bus: &bus
  BIDPROOF_DIR: /bidproof
  BIDPROOF_NATS_URL: tls://nats-1:4222
  BIDPROOF_NATS_CA: /bidproof/public/ca.pem

x-bidproof: &bidproof
  <<: *confined
  image: bidproof:local
  pull_policy: never # `init` builds it
  init: true
  tmpfs: ["/tmp:mode=1777"]
  networks: [bus]
  environment: *bus

x-probe: &probe
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 2m

x-probed: &probed
  <<: *bidproof
  environment: &probed-environment
    <<: *bus
    BIDPROOF_HEALTH_ADDRESS: 0.0.0.0:9420
  healthcheck:
    <<: *probe
    test: [CMD, python, /opt/bidproof/ready.py]

x-service: &service
  <<: *probed
  env_file: [{ path: traces.env, required: false }] # for `OTEL_*` settings
  networks: [bus, database]
  depends_on:
    nats-1: { condition: service_healthy }
    postgres: { condition: service_healthy }

x-agent: &agent
  <<: *probed
  stop_grace_period: 1m # to finish the work that it holds
  depends_on:
    enroll: { condition: service_completed_successfully }

services:
  init:
    <<: *confined
    image: bidproof:local
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    restart: "no"
    network_mode: none
    command:
      - init
      - /bidproof
      - --keep
      - --database=postgres:5432
      - --node=nats-1:4222
      - --public-name=${BIDPROOF_PUBLIC_NAME:-localhost}
    volumes:
      - admin:/bidproof
      - keys:/bidproof/keys
      - public:/bidproof/public
      - postgres:/bidproof/database
      - nats-1:/bidproof/nodes/1
      - ledger:/bidproof/services/ledger
      - auctioneer:/bidproof/services/auctioneer
      - verifier:/bidproof/services/verifier
      - decisions:/bidproof/services/decisions
      - gateway:/bidproof/services/gateway

  postgres:
    <<: *confined
    image: postgres:17-bookworm
    # The image's own entry point wants a password for the superuser, and makes roles only once.
    entrypoint: [sh, -euc]
    command:
      - |
        alone() { postgres --single -j -c exit_on_error=on -c log_min_error_statement=panic "$$@" >/dev/null; }
        if [ ! -d "$$PGDATA" ]; then
          rm -rf "$$PGDATA.draft"
          initdb --username=postgres --auth=reject --encoding=UTF8 --no-locale "$$PGDATA.draft"
          echo 'CREATE DATABASE bidproof' | alone -D "$$PGDATA.draft" postgres
          mv "$$PGDATA.draft" "$$PGDATA"
        fi
        alone bidproof </bidproof/database/roles.sql
        exec postgres -h 0.0.0.0 -k "$$PGHOST" \
          -c hba_file=/bidproof/database/pg_hba.conf \
          -c ssl=on \
          -c ssl_cert_file=/bidproof/database/server.pem \
          -c ssl_key_file=/bidproof/database/server.pem \
          -c log_error_verbosity=terse # the details of an error would quote payloads
    environment:
      PGDATA: /var/lib/postgresql/data/market
      PGHOST: /run/postgresql
      PGPORT: "5432"
    stop_signal: SIGINT # which does not wait for clients to leave
    stop_grace_period: 1m
    shm_size: 256m
    tmpfs: ["/run/postgresql:mode=1777"]
    volumes:
      - postgres:/bidproof/database:ro,nocopy
      - postgres-data:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --username=postgres]
    depends_on:
      init: { condition: service_completed_successfully }

  nats-1:
    <<: *confined
    image: nats:2.14-alpine
    entrypoint: [nats-server]
    command: [--config, nats.conf, --http_port, "8222"]
    working_dir: /node
    labels:
      # A new name makes a new container, which reads the new certificate.
      bidproof.public-name: ${BIDPROOF_PUBLIC_NAME:-localhost}
    volumes:
      - nats-1:/node:nocopy
    networks: [bus]
    ports: ["${BIDPROOF_NATS_BIND:-127.0.0.1}:4222:4222"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, "-", "http://nats-1:8222/healthz"]
    depends_on:
      init: { condition: service_completed_successfully }

  ledger:
    <<: *service
    command: [serve, ledger]
    volumes:
      - ledger:/bidproof/services/ledger  # it keeps its last checkpoint there
      - public:/bidproof/public:ro

  auctioneer:
    <<: *service
    command: [serve, auctioneer]
    volumes:
      - auctioneer:/bidproof/services/auctioneer:ro
      - public:/bidproof/public:ro

  verifier:
    <<: *service
    command: [serve, verifier]
    volumes:
      - verifier:/bidproof/services/verifier:ro
      - public:/bidproof/public:ro

  decisions:
    <<: *service
    command: [serve, decisions]
    volumes:
      - decisions:/bidproof/services/decisions:ro
      - public:/bidproof/public:ro

  gateway:
    <<: *service
    command: [serve, gateway]
    environment:
      <<: *probed-environment
      BIDPROOF_GATEWAY_HOST: 0.0.0.0
      BIDPROOF_GATEWAY_PORT: "8420"
    volumes:
      - gateway:/bidproof/services/gateway:ro
      - public:/bidproof/public:ro
    networks: [bus]
    ports: ["${BIDPROOF_GATEWAY_BIND:-127.0.0.1}:8420:8420"]
    depends_on:
      nats-1: { condition: service_healthy }

  # docker compose run --rm admin COMMAND
  admin:
    <<: *bidproof
    profiles: [admin]
    restart: "no"
    volumes:
      - admin:/bidproof:ro
      - public:/bidproof/public:ro

  enroll:
    <<: *bidproof
    restart: "no"
    entrypoint: [sh, -euc]
    command:
      - |
        for n in 1 2 3; do
          [ -e "/agents/$$n/nats.creds" ] || bidproof enroll "example-$$n" --role agent \
            --owner "example-$$n" --capability word_count --out "/agents/$$n/nats.creds"
        done
    volumes:
      - admin:/bidproof:ro
      - public:/bidproof/public:ro
      - agent-1:/agents/1
      - agent-2:/agents/2
      - agent-3:/agents/3
    depends_on:
      ledger: { condition: service_healthy }

  agent-1:
    <<: *agent
    command: [agent, /opt/bidproof/word_count.py, --creds, /agents/1/nats.creds]
    volumes:
      - agent-1:/agents/1:ro
      - public:/bidproof/public:ro

  agent-2:
    <<: *agent
    command: [agent, /opt/bidproof/word_count.py, --creds, /agents/2/nats.creds]
    volumes:
      - agent-2:/agents/2:ro
      - public:/bidproof/public:ro

  agent-3:
    <<: *agent
    command: [agent, /opt/bidproof/word_count.py, --creds, /agents/3/nats.creds]
    volumes:
      - agent-3:/agents/3:ro
      - public:/bidproof/public:ro

networks:
  bus:
  database:
    internal: true

volumes:
  postgres-data:
  public: # the authority's certificate
  keys: # the roots of trust, which only `init` mounts
  # Each of the rest holds the secrets of the container of its name.
  admin:
  postgres:
  nats-1:
  ledger:
  auctioneer:
  verifier:
  decisions:
  gateway:
  agent-1:
  agent-2:
  agent-3:
