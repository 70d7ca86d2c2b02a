"""The lists that were served, the credit that they have earned, and the experiments."""
