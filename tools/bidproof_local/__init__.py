"""The private market of `dev` and `run`: Postgres, nats-server, services and agents."""
