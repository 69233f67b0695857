"""A file of tasks, checked and held on disk until its results are written."""
