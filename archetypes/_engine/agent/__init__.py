"""What one built agent shares among all its threads."""
