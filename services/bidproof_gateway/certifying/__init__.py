"""Certification for the API and the console, which cannot load a whole batch at every request."""
