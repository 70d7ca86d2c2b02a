"""What an API process holds in memory, and how that follows the database. All of it can be lost and rebuilt."""
