"""`firstbad matrix`: runs one repro in a grid of environments."""
