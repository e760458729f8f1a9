# /// script
# dependencies = ["packaging"]
#
# [tool.firstbad]
# good = "21.3"
# bad = "22.0"
# ///
import re

from packaging.markers import default_environment
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

LINES = [
    "requests[socks]>=2.20",
    "# a comment",
    "pytz>=2020.1.*",
    "colorama; sys_platform == 'win32'",
]
environment = default_environment()
environment["extra"] = ""
found = {}
skipped = 0
for line in LINES:
    line = re.sub(r"#.*", "", line).strip()
    if not line:
        skipped += 1
        continue
    requirement = Requirement(line)
    if requirement.marker is None or requirement.marker.evaluate(environment):
        found[canonicalize_name(requirement.name)] = str(requirement.specifier)
print(found, skipped)
