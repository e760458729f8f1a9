"""This machine and its network: the cache, the index, interpreters, uv, sandboxes and processes."""
