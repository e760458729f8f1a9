"""The cache folder: its layout, its locks, and the store of outcomes."""
