"""What `--agents` names: which agents a target describes, and what they can do."""
