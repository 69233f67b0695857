"""A batch as a Python call: keywords and rows in, `Results` out. The engine does the rest."""
