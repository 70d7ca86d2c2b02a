"""Fits, tunes and evaluates models. Only `jobs` knows of the database."""

import os

# By default, OpenMP's threads spin for milliseconds while they wait for each other. On cores that are shared with
# anything else, that makes training tens of times slower. This must be set before torch is loaded.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
# Huge pages for large tensors, as numpy has them: fewer page faults, and quicker lookups all over a table.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
