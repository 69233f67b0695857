"""What requesters ask of tasks, events and money. These only read."""
