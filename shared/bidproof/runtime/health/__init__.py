"""What a service tells its operator: readiness, metrics and diagnostics."""
