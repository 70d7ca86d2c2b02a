"""Controls that are saved under a name."""
