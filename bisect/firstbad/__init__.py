"""Find the release that broke a script."""
