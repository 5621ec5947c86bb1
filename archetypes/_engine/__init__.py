"""Private: how a model call, a tool call and a thread are carried out."""
