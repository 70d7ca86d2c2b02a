"""Chooses settings and blend weights on the tuning rows."""
