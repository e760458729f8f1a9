# /// script
# dependencies = ["werkzeug"]
#
# [tool.firstbad]
# range = ">=1.0.0,<=3.0.6"
# ///
"""pallets/werkzeug#2478: a rule with strict_slashes=False misses the path without its slash."""

from werkzeug.routing import Map, Rule

routes = Map([Rule("/reports/", endpoint="listing", strict_slashes=False)])
endpoint, _ = routes.bind("site.invalid").match("/reports")
assert endpoint == "listing"
