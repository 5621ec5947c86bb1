"""All that an archetype is written in."""
