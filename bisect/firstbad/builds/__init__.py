"""Releases, nightlies, commits and local files, turned into builds."""
