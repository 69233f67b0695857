"""The HTTP API and the web console. It has no state: it is a client of the bus."""
