"""Writes events, items and recommendations to files."""
