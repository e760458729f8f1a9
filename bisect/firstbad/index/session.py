"""A session that reaches whatever the user's pip or uv can: with their authorities, proxies and trusted hosts."""

import os
import ssl
import warnings
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH, should_bypass_proxies
from urllib3.exceptions import InsecureRequestWarning

from firstbad.index.user_settings import pip_settings, uv_settings
from firstbad.model.errors import InputError

_AUTHORITIES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CONNECTIONS = 50  # as many downloads as uv starts at once


def open_session() -> requests.Session:
    session, adapter = requests.Session(), _Adapter()
    session.headers["User-Agent"] = "firstbad"
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


class _Adapter(HTTPAdapter):
    """It sees each step of a redirection, so a host's exemption does not carry over to the next host."""

    def __init__(self) -> None:
        super().__init__(pool_maxsize=_CONNECTIONS)
        self._pip = pip_settings()
        self._uv = [settings for _, settings in uv_settings()]

    def send(self, request: requests.PreparedRequest, *given: Any, **options: Any) -> requests.Response:
        url = request.url or ""
        options["verify"] = not self._is_trusted(url)
        options["proxies"] = self._proxies(url, options.get("proxies") or {})
        if url.startswith("https:"):
            options["cert"] = os.environ.get("SSL_CLIENT_CERT") or self._pip.get("client-cert")
        if not options["verify"]:
            warnings.filterwarnings("ignore", category=InsecureRequestWarning)
        return super().send(request, *given, **options)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify and host["scheme"] == "https":
            pool["ssl_context"] = self._authorities
        return host, pool

    @cached_property
    def _authorities(self) -> ssl.SSLContext:
        """All at once: the system's, the usual ones, and those that any setting names."""
        context = ssl.create_default_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # uv accepts many a company's authority that this would not
        named = {name: os.environ.get(name, "") for name in _AUTHORITIES} | {"pip's `cert`": self._pip.get("cert", "")}
        places = {os.path.expanduser(path): name for name, value in named.items() for path in value.split(os.pathsep)}
        for path, name in (places | {DEFAULT_CA_BUNDLE_PATH: "certifi"}).items():
            try:
                if os.path.isdir(path):
                    context.load_verify_locations(capath=path)
                elif os.path.exists(path):
                    context.load_verify_locations(cafile=path)
            except OSError:
                raise InputError(f"{path}, from {name}, holds no certificate.", "Give a file in PEM format.") from None
        return context

    def _is_trusted(self, url: str) -> bool:
        listed = f"{self._pip.get('trusted-host', '')} {os.environ.get('UV_INSECURE_HOST', '')}".split()
        listed += [host for settings in self._uv for host in settings.allow_insecure_host]
        trusted = {host.rpartition("://")[2].rstrip("/").lower() for host in listed}
        parts = urlsplit(url)
        return bool(trusted & {"*", parts.hostname, f"{parts.hostname}:{parts.port or 443}"})

    def _proxies(self, url: str, of_environment: dict[str, str]) -> dict[str, str]:
        scheme = urlsplit(url).scheme
        of_uv = (settings.https_proxy if scheme == "https" else settings.http_proxy for settings in self._uv)
        proxy = next(filter(None, of_uv), None)
        if proxy and should_bypass_proxies(url, ",".join(host for each in self._uv for host in each.no_proxy)):
            return {}
        proxy = proxy or self._pip.get("proxy")
        return {scheme: proxy} if proxy else of_environment
