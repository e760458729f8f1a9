"""Running a script in a sandbox, here or on a cluster."""
