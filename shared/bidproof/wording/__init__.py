"""What the command line and the console both say, so that they say it in the same words."""
