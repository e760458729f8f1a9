"""The engine, which lives across requests, and the request, which is one command's use of it."""
