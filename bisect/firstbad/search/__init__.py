"""Search algorithms. Nothing in this package does I/O."""
