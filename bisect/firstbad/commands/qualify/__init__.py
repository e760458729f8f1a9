"""`firstbad qualify`: runs a suite on a baseline and a candidate."""
