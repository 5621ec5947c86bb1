"""A thread: what it stores, and how a turn starts, pauses, resumes and ends."""
