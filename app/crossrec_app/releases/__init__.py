"""Training jobs and model versions."""
