"""What every stage shares: tasks, settings, a world's state, and the stored folder."""
