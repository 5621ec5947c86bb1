"""A plan: its references, its calls, and how far it has come."""
