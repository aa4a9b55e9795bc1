"""A value from a row is for a person who holds the data. It is not for a mail, a log or the record."""

import pickle
import sqlite3
import sys
import traceback
from contextlib import closing

import pytest

from drift_tasks.errors import InputError, Private, Setting, naming_settings
from tests.support.errors import settings_named
from tests.support.projects import write_project
from tests.support.smtp import smtp_server

ONE_ROW = "where policy_id = 'POLICY-000007'"
FAULTS = {
    "text among numbers": (f"update scored set driver_age = 'Mrs Quill' {ONE_ROW}", {}, "Mrs Quill"),
    "a negative outcome": (f"update scored set claims = -48213 {ONE_ROW}", {}, "48213"),
    "a wild outcome": (f"update scored set claims = 48213 {ONE_ROW}", {}, "48,213"),
    "a segment with no pattern": (
        "update scored set region = iif(policy_id = 'POLICY-000007', 'Quill Farm', 'north')",
        {"development": {"by": "region", "pattern": {"north": [1]}}},
        "Quill Farm",
    ),
}


def faulty_project(folder, fault, **settings):
    change, model, value = FAULTS[fault]
    config = write_project(folder, rows=1000, model=model, **settings)
    with closing(sqlite3.connect(folder / "book.db")) as database, database:
        database.execute(change)
    return config, value


@pytest.mark.parametrize("fault", FAULTS)
def test_a_value_reaches_the_terminal_but_not_the_mail_or_the_record(drift, tmp_path, monkeypatch, fault):
    with smtp_server() as server:
        config, value = faulty_project(tmp_path, fault, smtp=server.settings)
        run = ["run", config, "--period", "2024Q2"]
        piped = drift(*run)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        at_terminal = drift(*run, "--send")
    assert (piped.status, at_terminal.status) == (2, 2)
    assert value in at_terminal.err
    [mail] = server.received
    kept = [path for path in (tmp_path / "runs").rglob("*") if path.suffix in (".json", ".html")]
    assert any(path.name.endswith("failed.json") for path in kept)
    texts = [mail.message.get_body(kind).get_content() for kind in ("plain", "html")]
    assert not [text for text in [piped.err, *texts, *(path.read_text("utf-8") for path in kept)] if value in text]


def test_a_person_with_their_own_file_is_told_the_value_and_its_row(drift, tmp_path):
    (tmp_path / "book.csv").write_text("claims,rate\n0,0.1\n1,0.2\ntbc,0.3\n")
    ran = drift("compare", "book.csv", "book.csv", "--actual", "claims", "--predicted", "rate")
    assert "'tbc'" in ran.err
    assert "row 4" in ran.err


def test_no_way_of_printing_an_error_shows_its_private_words():
    error = InputError("It is bad", Private(" (" + "quill".upper() + ")"), ". Set ", Setting("decimal"), ".")
    for copy in (error, pickle.loads(pickle.dumps(error))):
        assert "QUILL" not in "".join([str(copy), repr(copy), *traceback.format_exception(copy)])
        assert (settings_named(copy), copy.with_values()) == (["decimal"], "It is bad (QUILL). Set decimal.")


def test_only_a_setting_is_renamed_and_not_text_that_looks_like_one():
    with pytest.raises(InputError) as refusal, naming_settings("--{}".format):
        raise InputError("No sheet {sheet} in sheet.xlsx. Set ", Setting("sheet"), ".")
    assert str(refusal.value) == "No sheet {sheet} in sheet.xlsx. Set --sheet."
