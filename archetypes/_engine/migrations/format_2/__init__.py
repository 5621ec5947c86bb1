"""A file for each archetype whose working notes changed. Its `convert` gives format 3's."""
