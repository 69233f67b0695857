"""Files of tasks as people save them, and files of results."""
