"""Taking events, and reading them back."""
