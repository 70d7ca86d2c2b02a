"""Stores the rows that were read, and sums up what they held."""
