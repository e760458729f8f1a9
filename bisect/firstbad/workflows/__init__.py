"""One module for each command; each returns a finding."""
