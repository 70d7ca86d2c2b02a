"""A training run from start to end, and the gate that says whether its model may go live."""
