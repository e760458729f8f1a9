# /// script
# dependencies = ["pyjwt"]
#
# [tool.firstbad]
# range = ">=2.0.0,<=2.10.1"
# ///
"""A part of the expected issuer was accepted as the whole."""

import jwt

token = jwt.encode({"iss": "urn:"}, "secret", algorithm="HS256")
try:
    jwt.decode(token, "secret", algorithms=["HS256"], issuer="urn:expected")
except jwt.InvalidIssuerError:
    pass
else:
    raise AssertionError("a part of the issuer was accepted")
