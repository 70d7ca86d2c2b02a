"""Fits, tunes and evaluates models. Only `jobs` knows of the database."""
