"""Uploads and downloads. A file never changes, so they run beside the batches."""
