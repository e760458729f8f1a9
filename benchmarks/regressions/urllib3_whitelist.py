# /// script
# dependencies = ["urllib3"]
#
# [tool.firstbad]
# range = ">=1.24,<=2.5.0"
# ///
"""Retry stopped taking `method_whitelist`."""

from urllib3.util.retry import Retry

assert Retry(total=3, method_whitelist=["GET"]).total == 3
