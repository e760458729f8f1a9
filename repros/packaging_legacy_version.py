# /// script
# dependencies = ["packaging"]
#
# [tool.firstbad]
# range = ">=20.0,<=25.0"
# ///
"""pypa/packaging#749: versions that are not PEP 440 stopped being sortable."""

from packaging import version

builds = ["2.4.1", "1.1.1w-0+deb11u1", "0.9"]
assert len(sorted(builds, key=version.parse)) == 3
