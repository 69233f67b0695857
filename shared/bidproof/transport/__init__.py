"""How a program finds the bus, stays connected to it, and moves large messages over it."""
