"""Opens HTTPS connections without looking a host up again for each.

An installation opens dozens at once. Name servers drop some queries of such a burst, and each loss costs five seconds.
"""

import socket
import threading
from collections import defaultdict
from contextlib import suppress

from urllib3 import HTTPSConnectionPool
from urllib3.connection import HTTPSConnection
from urllib3.util.connection import create_connection

_LONGEST_WAIT = 1.0  # seconds to wait for another thread's first connection to a host
_addresses: dict[tuple[str, int], str] = {}  # by host and port, the address that last worked
_first_connections: dict[tuple[str, int], threading.Lock] = defaultdict(threading.Lock)


class _Connection(HTTPSConnection):
    def _new_conn(self) -> socket.socket:
        server = self.host, self.port
        is_first = _first_connections[server].acquire(timeout=_LONGEST_WAIT)
        try:
            if not (address := _addresses.get(server)):
                return self._look_up_and_connect()
        finally:
            if is_first:
                _first_connections[server].release()
        with suppress(OSError):
            return create_connection((address, self.port), self.timeout, self.source_address, self.socket_options)
        _addresses.pop(server, None)
        return self._look_up_and_connect()

    def _look_up_and_connect(self) -> socket.socket:
        connection = super()._new_conn()
        _addresses[self.host, self.port] = connection.getpeername()[0]
        return connection


class ConnectionPool(HTTPSConnectionPool):
    ConnectionCls = _Connection
