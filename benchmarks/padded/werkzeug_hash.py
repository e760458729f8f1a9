# /// script
# dependencies = ["werkzeug"]
#
# [tool.firstbad]
# good = "2.3.8"
# bad = "3.0.0"
# ///
import dataclasses

from werkzeug.security import check_password_hash, generate_password_hash
from werkzeug.utils import secure_filename


@dataclasses.dataclass
class Account:
    name: str
    digest: str
    avatar: str = ""


accounts = {}


def register(name, password, avatar="../me.png"):
    if name in accounts:
        raise KeyError(name)
    digest = generate_password_hash(password, method="sha256", salt_length=8)
    accounts[name] = Account(name, digest, secure_filename(avatar))


def log_in(name, password):
    account = accounts.get(name)
    return account is not None and check_password_hash(account.digest, password)


for number in range(20):
    register(f"user{number}", "correct horse")
print(log_in("user3", "correct horse"), log_in("user3", "wrong"))
