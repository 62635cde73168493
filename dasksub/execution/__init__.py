"""Tasks, the run loop, clusters and progress."""
