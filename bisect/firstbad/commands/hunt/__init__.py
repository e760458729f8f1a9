"""The search for differences that nobody has reported."""
