"""Fits, tunes and evaluates models. Only `jobs` knows of the database."""

import os

# By default, OpenMP's threads spin for milliseconds while they wait for each other. On cores that are shared with
# anything else, that makes training tens of times slower. This must be set before torch is loaded.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
