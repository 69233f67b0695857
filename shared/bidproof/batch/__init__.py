"""From a file's rows to tasks, and from tasks back to results. It prints nothing."""
