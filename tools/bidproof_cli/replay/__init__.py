"""Runs the verifier's rules on recorded answers."""
