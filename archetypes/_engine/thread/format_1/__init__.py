"""A file for each archetype whose working notes changed. Its `convert` gives today's from those."""
