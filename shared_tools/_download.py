"""Fetch an address that a model chose, without letting it reach this machine or its network."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import aclosing
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

import httpx2
from langchain_core.tools import ToolException

from shared_tools._unlogged import unlogged

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 20
_TIMEOUT = httpx2.Timeout(None, connect=8)
_NO_REUSE = httpx2.Limits(max_keepalive_connections=0)  # a certificate was checked for one name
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


class _PublicOnly(httpx2.AsyncHTTPTransport):
    """Goes to the very address that it checked, since a second look-up could give another."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, name = request.url, request.url.raw_host.decode()
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(name, url.port, type=socket.SOCK_STREAM)
        hosts = list(dict.fromkeys(str(each[4][0]) for each in found))
        if not all(is_public(ip_address(host)) for host in hosts):
            raise ToolException(f"{url.host} is a private or local address, which is not allowed.")
        for host in hosts:
            pinned = httpx2.Request("GET", url.copy_with(host=host), headers=request.headers)
            pinned.extensions = {**request.extensions, "sni_hostname": name}  # for the certificate
            try:
                return await super().handle_async_request(pinned)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                failure = error
        raise failure


async def download(address: str, allow_private: bool, user_agent: Callable[[str], str]) -> Download:
    """Takes redirects one by one, so as not to read their bodies. Cookies last for this page."""
    transport = None if allow_private else _PublicOnly(limits=_NO_REUSE)  # with one, no proxy
    try:
        async with httpx2.AsyncClient(transport=transport, timeout=_TIMEOUT) as client:
            request = client.build_request("GET", address)
            for _ in range(MAX_REDIRECTS + 1):
                url = request.url
                if url.scheme not in ("http", "https") or not url.host or url.userinfo:
                    raise ToolException("Give an http or https address, with no user name in it.")
                request.headers["User-Agent"] = user_agent(url.host)
                with unlogged():
                    async with aclosing(await client.send(request, stream=True)) as reply:
                        if reply.next_request is None:
                            return await _read(reply)
                request = reply.next_request
    except (httpx2.InvalidURL, UnicodeError, OverflowError):
        raise ToolException("That is not a valid address.") from None
    except socket.gaierror:
        raise ToolException(f"There is no host named {url.host}.") from None
    except httpx2.HTTPError as error:
        raise ToolException(f"{url.host} did not answer ({type(error).__name__}).") from None
    raise ToolException(f"The page redirects more than {MAX_REDIRECTS} times.")


async def _read(reply: httpx2.Response) -> Download:
    if not reply.is_success:
        raise ToolException(f"{reply.url.host} did not give the page (HTTP {reply.status_code}).")
    body = bytearray()
    async for chunk in reply.aiter_bytes():  # unpacked, a megabyte at a time
        body += chunk
        if len(body) > MAX_BYTES:
            raise ToolException(f"The page is over {MAX_BYTES // 10**6} MB.")
    kind = reply.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
    return Download(kind, reply.charset_encoding, bytes(body))
