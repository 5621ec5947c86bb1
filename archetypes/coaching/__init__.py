"""What a small model needs, laid over a pattern from outside: examples, reminders, second tries.

Each file gives one archetype's `COACHES`, by role. A coach is given the `Question` that the pattern
would ask, and returns the reply. It may reword the question, or ask more than once.
"""
