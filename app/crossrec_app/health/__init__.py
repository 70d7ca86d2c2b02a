"""Routes for orchestrators and monitoring."""
