"""Trained models at rest: the format of a checkpoint, and the stores that keep them."""
