"""`firstbad matrix`: runs one repro in a grid of environments, and says which axes decide whether it fails.

command.py runs the cells. covering.py chooses a pairwise subset of them. factors.py works out which axes matter and
which cells to run next. finding.py holds the result and its layout, and sentences.py its summary.
"""
