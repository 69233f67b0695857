"""What every service runs on. Not for users of bidproof: these names may change."""
