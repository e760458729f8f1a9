"""The values that every layer speaks of. Nothing in this package does I/O."""
