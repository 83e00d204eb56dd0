"""Other people's files, turned into requests."""
