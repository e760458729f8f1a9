"""Decides what a run's outcome means: its signature, its verdict, and how it differs from another."""
