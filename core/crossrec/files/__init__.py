"""Files in and out, on DuckDB."""
