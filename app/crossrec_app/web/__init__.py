"""What every route shares: keys, limits, errors, logs and metrics."""
