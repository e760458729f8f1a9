# /// script
# dependencies = ["werkzeug"]
#
# [tool.firstbad]
# range = ">=1.0.0,<=3.0.6"
# ///
"""Plain digests stopped being a way to hash a password."""

from werkzeug.security import generate_password_hash

assert generate_password_hash("pw", method="sha256").startswith("sha256$")
