"""Training from the database, on demand or on a schedule."""
