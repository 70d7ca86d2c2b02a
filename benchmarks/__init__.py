"""Each benchmark times crossrec and a peer in the same run. docs/benchmarks.md has the methods and the figures."""
