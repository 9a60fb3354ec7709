"""Work that candidates have in common, done once. It changes times, and never scores."""
