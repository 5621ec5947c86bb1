"""Pure helpers that one or two patterns use."""
