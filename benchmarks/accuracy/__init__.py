"""Accuracy at default settings, through the CLI and HTTP, beside peers whose settings are picked on the test rows."""
