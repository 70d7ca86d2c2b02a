"""Fits, tunes and evaluates models. Only `jobs` knows of the database."""

import gc
import os

# By default, OpenMP's threads spin for milliseconds while they wait for each other. On cores that are shared with
# anything else, that makes training tens of times slower. This must be set before torch is loaded.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
# Importing torch makes so many objects that at Python's threshold, looking for cycles takes a sixth of the time.
gc.set_threshold(max(gc.get_threshold()[0], 50_000))
