"""Applies messages to a service's state. No I/O, so the simulation runs it as it is."""
