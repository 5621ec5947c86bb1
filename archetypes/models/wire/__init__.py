"""Talks to a model's server: what is sent, what comes back, and what to do when it refuses."""
