# /// script
# dependencies = ["httpx"]
#
# [tool.firstbad]
# good = "0.27.2"
# bad = "0.28.0"
# ///
import uuid

import httpx

BASE = "http://site.invalid/search?page=1"
HEADERS = {"Accept": "application/json", "User-Agent": "reports/2.1", "X-Trace": str(uuid.uuid4())}


def describe(request):
    return f"{request.method} {request.url.host} ({len(request.headers)} headers)"


def build(term):
    request = httpx.Request(
        "GET",
        BASE,
        params={"q": term, "lang": "en", "limit": 20},
        headers=HEADERS,
        cookies={"session": "abc"},
    )
    print(describe(request))
    return request


limits = httpx.Limits(max_connections=10, max_keepalive_connections=5)
timeout = httpx.Timeout(5.0, connect=2.0)
print(limits, timeout)
request = build("pumps")
print(request.url.params["page"])
