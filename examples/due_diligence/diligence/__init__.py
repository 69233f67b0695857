"""Due diligence on one company, computed from a table of companies."""
