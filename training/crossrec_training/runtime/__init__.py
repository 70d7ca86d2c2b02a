"""Where a run executes: devices, processes and progress."""
