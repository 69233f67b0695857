"""A language model as a handler, a reviewer or a consultant."""
