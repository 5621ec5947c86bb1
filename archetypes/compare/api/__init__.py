"""What a user calls, which takes the stages in order: `compare`, `rebuild`, and their result."""
