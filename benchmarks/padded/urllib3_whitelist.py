# /// script
# dependencies = ["urllib3"]
#
# [tool.firstbad]
# good = "1.26.18"
# bad = "2.0.2"
# ///
import logging

import urllib3
from urllib3.util.retry import Retry
from urllib3.util.timeout import Timeout

logging.getLogger("urllib3").setLevel(logging.ERROR)
CONFIG = {"pools": 4, "size": 10, "retries": 5, "backoff": 0.3}


def make_pool(config):
    timeout = Timeout(connect=2.0, read=10.0)
    retry = Retry(
        total=config["retries"],
        connect=2,
        read=2,
        backoff_factor=config["backoff"],
        status_forcelist=[429, 500, 502, 503],
        method_whitelist=["GET", "HEAD", "PUT"],
        raise_on_status=False,
    )
    headers = urllib3.make_headers(keep_alive=True, user_agent="reports/2.1")
    return urllib3.PoolManager(
        num_pools=config["pools"], maxsize=config["size"], retries=retry, timeout=timeout, headers=headers
    )


pool = make_pool(CONFIG)
print(pool.connection_pool_kw["retries"])
pool.clear()
