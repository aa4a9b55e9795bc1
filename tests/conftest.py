import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Each starts a server, a browser or Airflow.
SLOW_FIXTURES = {"postgres", "mariadb", "pgbouncer", "bucket", "browser", "insurer"}


@pytest.hookimpl(tryfirst=True)  # before the markers select the tier
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from tests.support.needs import need_program

    program = need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
