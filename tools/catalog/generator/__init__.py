"""Makes the machine catalog from public data, and measures how well its scores predict speed."""
