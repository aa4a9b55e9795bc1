"""Real providers and drivers, up to the point of connecting. No test may reach beyond this machine."""

import json
import os
import socket
import sys
import tempfile

import pytest

_AIRFLOW_HOME = tempfile.TemporaryDirectory()
os.environ.update(
    AIRFLOW_HOME=_AIRFLOW_HOME.name,
    # Left alone, these libraries ask a cloud's metadata service where they are.
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="fake",
    AWS_SECRET_ACCESS_KEY="fake",
    NO_GCE_CHECK="true",
    no_proxy="*",
)
_stopped = []


def _stop_at_this_machine(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host != "127.0.0.1":
        _stopped.append(host)
        raise PermissionError(f"A test may not reach {host}")


sys.addaudithook(_stop_at_this_machine)


@pytest.fixture(autouse=True)
def _stays_on_this_machine():
    """A library may swallow the refusal, so the test fails here."""
    yield
    stopped, _stopped[:] = _stopped[:], []
    assert stopped == []


@pytest.fixture
def connection(monkeypatch, request):
    """Adds an Airflow connection, and returns the `source` settings that name it."""

    def add(conn_type, **fields):
        name = f"book_{abs(hash(request.node.nodeid))}"
        monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps({"conn_type": conn_type, **fields}))
        return {"connection": name}

    return add


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield unheard.getsockname()[1]


@pytest.fixture(scope="session")
def private_key():
    from cryptography.hazmat.primitives.asymmetric import rsa

    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
