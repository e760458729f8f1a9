"""Turns what the user names (a release, a nightly, a commit, a checkout or a wheel) into a build.

finder.py is the entry point. releases.py, nightlies.py, bucket.py and wheel_files.py find published wheels.
checkouts.py makes wheels from sources, which git.py and trees.py read. Where a real build is too slow, overlay.py lays
the Python files over a wheel that bases.py picks, and borrowed_code.py recognises failures that this may have caused.
"""
