"""Users: their histories, merging and erasing."""
