"""What the user brings: a script, its settings and imports, or a bug report."""
