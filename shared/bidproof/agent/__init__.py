"""What an agent's author uses: `Agent`, and the `Job` that a handler is given."""
