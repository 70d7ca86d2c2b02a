"""Reads files of events and items, as people save them, into checked rows in a workspace."""
