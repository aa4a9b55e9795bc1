"""A database's own message may quote a row."""

import pytest

from drift_tasks.errors import InputError
from tests.sources.test_extract_faults import run

ROW = "(SELECT concat('QUILL', '-', 48213) AS name, 2000048213 AS size) AS book"


def refusal(folder, url, expression, row=ROW):
    with pytest.raises(InputError) as failure:
        run(
            folder,
            url,
            f"SELECT {expression} AS claims, 1 AS exposure, 1 AS predicted, :period_start AS day FROM {row}",
        )
    return failure.value


def assert_private(error):
    assert "48213" in error.with_values()
    assert "48213" not in str(error)
    assert "QUILL" not in str(error)


@pytest.mark.parametrize(
    "expression", ["name::int", "size::smallint", "size * size", "strptime(name, '%Y')", "error(name)"]
)
def test_duckdb(tmp_path, expression):
    assert_private(refusal(tmp_path, "duckdb:///:memory:", expression))


@pytest.mark.parametrize("expression", ["name::int", "name::date", "name::uuid", "size::text::smallint"])
def test_postgresql(tmp_path, postgres, expression):
    assert_private(refusal(tmp_path, postgres, expression))


def test_a_fault_of_the_statement_is_told_in_full(tmp_path):
    assert "colour" in str(refusal(tmp_path, "duckdb:///:memory:", "colour"))


def test_and_by_postgresql(tmp_path, postgres):
    assert "colour" in str(refusal(tmp_path, postgres, "colour"))
