"""`firstbad bisect`: finds the first bad build of a package, the first fixed one, and the cause."""
