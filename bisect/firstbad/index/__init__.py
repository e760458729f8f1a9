"""Reads package indexes: their pages, releases and wheels."""
