"""Keeps an agent's answers to the rows of batches, so that none is worked out twice."""
