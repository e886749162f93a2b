"""Images: the named sets, and the user's own folders."""
