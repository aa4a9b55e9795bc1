import secrets

import pytest
from sqlalchemy import URL, NullPool, create_engine, make_url

from tests.support.databases import postgres_server
from tests.support.needs import slow


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")


@pytest.fixture(params=["sqlite", *slow("postgresql")])
def empty_history(request, tmp_path):
    """The URL of a database with no tables."""
    if request.param == "sqlite":
        return URL.create("sqlite", database=str(tmp_path / "history.db"))
    server, name = request.getfixturevalue("postgres"), f"history_{secrets.token_hex(4)}"
    with server.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return make_url(server.url).set(database=name)
