"""Plain functions of state, time and a message. Start reading at `routes`."""
