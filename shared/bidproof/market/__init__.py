"""What the services share of the domain. No I/O, and not for users of bidproof."""
