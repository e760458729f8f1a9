"""`firstbad drift`: finds the upgrade that broke a script, between two dates or two saved environments.

command.py runs the search, and finding.py holds its result. saved_env.py reads a saved environment, with
saved_locks.py for lock files and saved_entries.py for conda's files and for the entries that all formats share.
"""
