"""From an experiment to a trial, with repairs. It keeps no evidence, and does not know what the bug is."""
