from functools import cache

import pytest

from tests.support.agents import brain
from tests.support.vendors import VENDORS


@pytest.fixture(scope="session")
def started():
    """One server of each kind, and one client for each set of settings: clients start slowly."""
    servers = {}

    def start(kind):
        if kind not in servers:
            servers[kind] = kind()
            servers[kind].client = cache(servers[kind].model)
        return servers[kind]

    yield start
    for server in servers.values():
        server.close()


@pytest.fixture(params=VENDORS, ids=lambda kind: kind.__name__)
def vendor(request, started):
    """Plays every role. A request that breaks one of the vendor's rules fails the test."""
    server = started(request.param)
    server.brain, server.script, server.requests, server.faults = brain(), [], [], []
    yield server
    assert server.faults == []
