"""What recommendations earn: which clicks and sales a list gets credit for, and what an experiment shows."""
