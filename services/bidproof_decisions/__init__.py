"""The decisions service: questions for people, their consultations and their notifications."""
