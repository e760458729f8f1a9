# /// script
# dependencies = ["packaging"]
#
# [tool.firstbad]
# range = ">=19.0,<=25.0"
# ///
"""A wildcard after >= stopped being a requirement."""

from packaging.requirements import Requirement

assert Requirement("pytz>=2020.1.*").name == "pytz"
