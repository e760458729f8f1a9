"""Finds the patch across each edge, proves it by runs, and names its commits."""
