"""Decisions: what people are asked, what they answer, and whom they consult."""
