"""From a history to scores. Requests, exports and evaluation all go through this package."""
