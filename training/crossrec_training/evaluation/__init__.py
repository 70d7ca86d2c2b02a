"""Sets rows aside, replays them through the engine, and sums the results up."""
