"""What a thread stores: its state, and the marks beside its checkpoints."""
