# /// script
# dependencies = ["jinja2"]
#
# [tool.firstbad]
# with = ["jinja2==2.11.3"]
# ///
"""pallets/jinja#1596: an unchanged jinja2 2.11.3 stopped importing. A case for `firstbad drift`."""

import jinja2

page = jinja2.Environment(autoescape=True).from_string("<p>{{ text }}</p>")
assert page.render(text="a & b") == "<p>a &amp; b</p>"
