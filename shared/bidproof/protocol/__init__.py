"""What travels on the bus, and the rules for it that both sides apply. It opens no connection."""
