"""The parts of `firstbad bisect`."""
