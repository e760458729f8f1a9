# /// script
# dependencies = ["pyjwt"]
#
# [tool.firstbad]
# range = ">=2.0.0,<=2.10.1"
# ///
"""A subject that is not text became an error."""

import jwt

token = jwt.encode({"sub": 12}, "secret", algorithm="HS256")
assert jwt.decode(token, "secret", algorithms=["HS256"])["sub"] == 12
