"""The whole system on one machine: its processes, and what keeps them running."""
