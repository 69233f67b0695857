"""How messages reach a service, from principals and from other services."""
