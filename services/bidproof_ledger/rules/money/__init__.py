"""What a submission may spend, what is reserved for it, and who is paid."""
