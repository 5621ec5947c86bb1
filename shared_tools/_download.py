"""Fetch an address that a model chose, without letting it reach this machine or its network."""

import asyncio
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

import httpx2
from langchain_core.tools import ToolException

from shared_tools._http import USER_AGENT
from shared_tools._unlogged import unlogged

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 5
_CONNECT_SECONDS = 8
_NAT64, _GLOBAL_UNICAST = ip_network("64:ff9b::/96"), ip_network("2000::/3")
# Clouds serve a machine's own settings here, though `is_global` may say that they are public.
_CLOUD_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


class Download(NamedTuple):
    kind: str
    charset: str | None
    body: bytes


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        is_internal = any(address in network for network in _CLOUD_INTERNAL)
        return address.is_global and not (address.is_multicast or is_internal)
    translated = IPv4Address(int(address) % 2**32) if address in _NAT64 else None
    if inner := address.ipv4_mapped or address.sixtofour or translated:
        return is_public(inner)
    return address.is_global and address in _GLOBAL_UNICAST


async def download(address: str, allow_private: bool) -> Download:
    """Follows redirects itself, so that each one is checked."""
    try:
        with unlogged():
            url = httpx2.URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                if isinstance(reply := await _get(url, allow_private), Download):
                    return reply
                url = url.join(reply)
    except (httpx2.InvalidURL, UnicodeError, OverflowError):
        raise ToolException("That is not a valid address.") from None
    except socket.gaierror:
        raise ToolException(f"There is no host named {url.host}.") from None
    except httpx2.HTTPError as error:
        raise ToolException(f"{url.host} did not answer ({type(error).__name__}).") from None
    raise ToolException(f"The page redirects more than {MAX_REDIRECTS} times.")


async def _get(url: httpx2.URL, allow_private: bool) -> Download | str:
    """The page, or where it redirects to."""
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise ToolException("Give an http or https address, with no user name or password in it.")
    if allow_private:
        return await _receive(httpx2.AsyncClient(), url, url)
    found = await asyncio.get_running_loop().getaddrinfo(
        url.raw_host.decode(), url.port, type=socket.SOCK_STREAM
    )
    hosts = list(dict.fromkeys(str(each[4][0]) for each in found))
    if not all(is_public(ip_address(host)) for host in hosts):
        raise ToolException(f"{url.host} is a private or local address, which is not allowed.")
    # The request goes to the very address that was checked, and through no proxy, since a second
    # look-up of the name could give another. The certificate is still checked against the name.
    for host in hosts:
        try:
            client = httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport())
            return await _receive(client, url, url.copy_with(host=host))
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            failure = error
    raise failure


async def _receive(client: httpx2.AsyncClient, url: httpx2.URL, at: httpx2.URL) -> Download | str:
    async with (
        client,
        client.stream(
            "GET",
            at,
            headers={"Host": url.netloc.decode(), "User-Agent": USER_AGENT},
            extensions={"sni_hostname": url.raw_host.decode()},
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        ) as reply,
    ):
        if reply.has_redirect_location:
            return reply.headers["location"]
        if not reply.is_success:
            raise ToolException(f"{url.host} did not give the page (HTTP {reply.status_code}).")
        body = bytearray()
        async for chunk in reply.aiter_bytes():  # unpacked, a megabyte at a time
            body += chunk
            if len(body) > MAX_BYTES:
                raise ToolException(f"The page is over {MAX_BYTES // 10**6} MB.")
        kind = reply.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
        return Download(kind, reply.encoding if reply.charset_encoding else None, bytes(body))
