"""One node's view of a turn, and what reaches the agents and middleware inside it."""
