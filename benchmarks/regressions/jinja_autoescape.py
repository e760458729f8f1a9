# /// script
# dependencies = ["jinja2"]
#
# [tool.firstbad]
# range = ">=2.10,<=3.1.6"
# ///
"""The autoescape extension was removed."""

import jinja2

env = jinja2.Environment(extensions=["jinja2.ext.autoescape"], autoescape=True)
assert env.from_string("{{ x }}").render(x="<") == "&lt;"
