# /// script
# dependencies = ["httpx"]
#
# [tool.firstbad]
# range = ">=0.18.0,<=0.28.1"
# ///
"""`params` began to replace a URL's query, where it had been merged with it."""

import httpx

request = httpx.Request("GET", "http://site.invalid/?a=1", params={"b": "2"})
assert request.url.params["a"] == "1"
