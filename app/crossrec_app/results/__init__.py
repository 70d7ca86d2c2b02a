"""Recording of served lists, their performance, and experiments."""
