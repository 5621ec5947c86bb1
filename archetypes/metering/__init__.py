"""What a run has spent, and whether it may spend more."""
