"""What tells one of a user's models from another: its code, and the values that it holds."""
