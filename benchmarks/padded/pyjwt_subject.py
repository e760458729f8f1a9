# /// script
# dependencies = ["pyjwt"]
#
# [tool.firstbad]
# good = "2.9.0"
# bad = "2.10.0"
# ///
import time

import jwt

SECRET = "a secret that is long enough for this"
ALGORITHM = "HS256"


class Sessions:
    def __init__(self, issuer, lifetime=3600):
        self.issuer = issuer
        self.lifetime = lifetime
        self.issued = 0

    def issue(self, user):
        self.issued += 1
        now = int(time.time())
        claims = {"sub": user, "iss": self.issuer, "iat": now, "exp": now + self.lifetime, "scope": "read"}
        return jwt.encode(claims, SECRET, algorithm=ALGORITHM, headers={"kid": "first"})

    def check(self, token):
        return jwt.decode(token, SECRET, algorithms=[ALGORITHM], issuer=self.issuer, leeway=10)

    def revoke(self, token):
        raise NotImplementedError


sessions = Sessions("shop", lifetime=600)
token = sessions.issue(12)
print(jwt.get_unverified_header(token))
print(sessions.check(token))
