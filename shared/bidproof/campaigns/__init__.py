"""Campaigns: turns over many rounds, their evidence, and the report on both."""
