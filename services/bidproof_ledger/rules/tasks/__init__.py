"""A task's way from its submission to its end. `lifecycle` has the table."""
