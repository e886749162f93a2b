"""Worker processes that do tasks, on this machine or on a cluster. Nothing here knows what the tasks are."""
