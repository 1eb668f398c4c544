"""A file for each geometry: its builder, and where its theory is refused."""
