# /// script
# dependencies = ["ray"]
# ///
"""The `ray` command starts."""

import sys

from ray.scripts.scripts import main

sys.argv = ["ray", "--version"]
main()
