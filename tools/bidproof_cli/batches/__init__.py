"""The terminal's side of a batch: the options of `submit` and `run`, and their progress."""
