"""The graph around an archetype's nodes: how a turn starts, pauses, resumes and ends."""
