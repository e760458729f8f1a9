"""`firstbad qualify`: runs a suite on a baseline and a candidate, and lists what the candidate breaks.

command.py runs the command. suite.py reads the project's settings and collects the files to run. compare.py runs one
file on both builds and classifies each test. finding.py holds the result and its layout, and sentences.py its wording.
"""
