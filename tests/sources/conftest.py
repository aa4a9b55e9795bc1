import pytest

from tests.support.databases import mariadb_server, postgres_server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb():
    with mariadb_server() as url:
        yield url
