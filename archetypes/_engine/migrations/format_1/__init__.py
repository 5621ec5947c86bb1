"""A file for each archetype whose working notes changed. Its `convert` gives format 2's."""
