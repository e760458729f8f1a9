"""The value types that every layer shares. Nothing in this package does I/O."""
