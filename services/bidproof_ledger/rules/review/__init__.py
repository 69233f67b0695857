"""Results that are looked at again: by a person, or after an agent is caught."""
