"""GET requests with retries and a limit on size, which unearth's own client lacks."""

import os
import re
import ssl
import time
from dataclasses import dataclass, field
from typing import BinaryIO

import httpx2
from unearth.utils import get_netrc_auth

MAX_REDIRECTS = 10
TRANSIENT_ERRORS = (httpx2.TimeoutException, httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)


class DownloadError(Exception):
    """The message is for the user, and holds no password."""


class NotFoundError(DownloadError):
    pass


def without_credentials(url: str) -> str:
    return re.sub(r"://[^/]*@", "://", url, count=1)


def resolve_url(base: httpx2.URL, reference: str) -> httpx2.URL:
    """A link or redirect inherits the credentials of `base` only on the same scheme, host and port."""
    target = base.copy_with(userinfo=b"").join(reference)
    inherits = not target.userinfo and (target.scheme, target.netloc) == (base.scheme, base.netloc)
    return target.copy_with(userinfo=base.userinfo) if inherits else target


def save_body(response: httpx2.Response, out: BinaryIO, max_bytes: int) -> None:
    limit = f"{max_bytes >> 30} GiB" if max_bytes >> 30 else f"{max_bytes >> 20} MiB"
    too_large = DownloadError(f"the download is larger than the limit of {limit}")
    if int(response.headers.get("Content-Length", 0)) > max_bytes:
        raise too_large
    out.seek(0)
    out.truncate()
    for chunk in response.iter_raw():  # some servers call a .tar.gz a tar file with the encoding gzip
        if out.tell() + len(chunk) > max_bytes:
            raise too_large
        out.write(chunk)


@dataclass
class Connection:
    ca_bundle: str = ""  # a file or folder of certificates; by default SSL_CERT_FILE's, then the system's
    client_cert: str = ""  # a PEM file with its key
    proxy: str = ""
    trusted_hosts: list[str] = field(default_factory=list)  # `host` or `host:port` whose certificate is not checked
    timeout: int = 30
    retries: int = 3

    def get(self, address: str, out: BinaryIO, max_bytes: int, accept: str = "*/*") -> httpx2.Response:
        """Writes the body to `out`. Follows redirects itself, to decide credentials and trust for each host."""
        if self.proxy:
            os.environ["http_proxy"] = os.environ["https_proxy"] = self.proxy  # an argument would override no_proxy
        redirects = attempt = 0
        while redirects <= MAX_REDIRECTS:
            shown, pause = without_credentials(address), 0.25 * 2 ** min(attempt, 6)
            try:
                url = httpx2.URL(address)
                response = self._request(url, out, max_bytes, accept)
                if response.has_redirect_location:
                    address = str(resolve_url(url, without_credentials(response.headers["Location"])))
                    redirects += 1
                    continue
            except httpx2.InvalidURL:
                raise DownloadError(f"'{shown}' is not a valid URL") from None
            except httpx2.TransportError as error:
                if not isinstance(error, TRANSIENT_ERRORS) or attempt >= self.retries:
                    raise DownloadError(f"cannot fetch {shown}: {error}") from None
            else:
                status = response.status_code
                if status == 200:
                    return response
                if not (status in (408, 429) or status >= 500) or attempt >= self.retries:
                    raise (NotFoundError if status == 404 else DownloadError)(f"{shown} answered HTTP {status}")
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = min(int(asked), 120)
            time.sleep(pause)
            attempt += 1
        raise DownloadError(f"cannot fetch {without_credentials(address)}: more than {MAX_REDIRECTS} redirects")

    def _request(self, url: httpx2.URL, out: BinaryIO, max_bytes: int, accept: str) -> httpx2.Response:
        with httpx2.stream(
            "GET",
            url,
            headers={"Accept": accept, "Accept-Encoding": "identity", "User-Agent": "kettlecorn"},
            auth=None if url.userinfo else get_netrc_auth(str(url)),
            verify=self._tls(url) if url.scheme == "https" else True,
            timeout=self.timeout,
        ) as response:
            if response.status_code == 200:
                save_body(response, out, max_bytes)
            return response

    def _tls(self, url: httpx2.URL) -> ssl.SSLContext:
        try:
            if url.host in self.trusted_hosts or f"{url.host}:{url.port or 443}" in self.trusted_hosts:
                context = httpx2.create_ssl_context(verify=False)
            elif bundle := self.ca_bundle:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.load_verify_locations(*((None, bundle) if os.path.isdir(bundle) else (bundle, None)))
            else:
                context = httpx2.create_ssl_context()
            if self.client_cert:
                context.load_cert_chain(self.client_cert)
        except OSError as error:
            raise DownloadError(f"cannot read pip's cert or client-cert: {error}") from None
        return context
