"""Rankings: recommendations, re-ranking, similar items and their export."""
