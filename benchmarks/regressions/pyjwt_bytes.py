# /// script
# dependencies = ["pyjwt"]
#
# [tool.firstbad]
# range = ">=1.5.0,<=2.10.1"
# ///
"""encode() began to return text in place of bytes."""

import jwt

token = jwt.encode({"a": 1}, "secret", algorithm="HS256").decode("ascii")
assert token.count(".") == 2
