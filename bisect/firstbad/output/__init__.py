"""Views of a finding."""
