# /// script
# dependencies = ["markdown"]
#
# [tool.firstbad]
# range = ">=3.0,<=3.7"
# ///
"""markdown.util stopped offering etree."""

from markdown.util import etree

assert etree.Element("p").tag == "p"
