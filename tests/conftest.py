import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Each starts a server, a browser or Airflow.
SLOW_FIXTURES = {"postgres", "mariadb", "pgbouncer", "bucket", "browser", "insurer"}
# Their tests make whole runs, simulate many books or read the real ones.
SLOW_FILES = (
    "*/test_*real_books.py",
    "assessment/test_changes.py",
    "assessment/test_model_points.py",
    "cli/test_demo.py",
    "cli/test_record.py",
    "cli/test_run.py",
    "decision/test_awkward_books.py",
    "record/test_database.py",
    "reporting/test_pdf.py",
    "simulation/*.py",
    "steps/*.py",
)
QUICK_FILES = ("steps/test_compare.py", "steps/test_format_1.py", "steps/test_planning.py")


@pytest.hookimpl(tryfirst=True)  # before the markers select the tier
def pytest_collection_modifyitems(items):
    for item in items:
        in_slow_file = _is_among(item.path, SLOW_FILES) and not _is_among(item.path, QUICK_FILES)
        if in_slow_file or SLOW_FIXTURES & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)


def _is_among(path, patterns):
    return any(path.match(f"tests/{pattern}") for pattern in patterns)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from tests.support.needs import need_program

    program = need_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
