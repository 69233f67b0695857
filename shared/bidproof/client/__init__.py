"""What a requester uses: `Client`, and the handles that it gives out."""
