"""A whole market in one thread, in which one seed decides every task, agent and fault."""
