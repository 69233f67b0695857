"""Who may use the market: principals and their tokens."""
