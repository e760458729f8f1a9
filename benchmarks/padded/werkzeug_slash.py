# /// script
# dependencies = ["werkzeug"]
#
# [tool.firstbad]
# good = "2.1.2"
# bad = "2.2.0"
# ///
from werkzeug.routing import BaseConverter, Map, Rule


class SlugConverter(BaseConverter):
    regex = "[a-z-]+"


rules = [
    Rule("/", endpoint="home"),
    Rule("/users/<int:number>", endpoint="user", methods=["GET", "POST"]),
    Rule("/posts/<slug:name>", endpoint="post"),
    Rule("/reports/", endpoint="listing", strict_slashes=False, methods=["GET"]),
    Rule("/static/<path:file>", endpoint="static", build_only=True),
]
routes = Map(rules, converters={"slug": SlugConverter}, sort_parameters=True, redirect_defaults=False)
adapter = routes.bind("site.invalid", script_name="/", url_scheme="https")

print(adapter.build("user", {"number": 3}, force_external=True))
for path in ("/", "/users/3", "/posts/first-post"):
    print(path, adapter.match(path))

endpoint, values = adapter.match("/reports", method="GET")
print(endpoint, values)
