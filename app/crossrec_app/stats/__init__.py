"""Figures about the stored data."""
