"""Certified accuracy: a bound on how many rows of a file are wrong, and its proof.

`rule` is all that the bound rests on, and `check` repeats it with no server. `advice` chooses the
best answers, their order and the size of the sample. Bad advice costs reviews, and never the bound.
"""
