from pathlib import Path

import pytest

from drift_tasks.config.loading import validate
from drift_tasks.config.services import Database, Smtp
from drift_tasks.connections import database_url, smtp_settings
from drift_tasks.errors import InputError

PASSWORD = "p@ss/w#rd:%41?+ &"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    monkeypatch.setenv("HOST", "db.example.com")
    monkeypatch.setenv("PORT", "6432")
    monkeypatch.delenv("UNSET", raising=False)


def url(text, folder=None):
    return database_url(validate(Database, {"url": text}, origin="test", folder=folder))


@pytest.mark.parametrize("options", ["", "?application_name=drift@example.com"])
def test_a_password_from_the_environment_needs_no_escaping(options):
    found = url("postgresql://monitor@server:${PASSWORD}@${HOST}:${PORT}/dwh" + options)
    assert (found.username, found.password) == ("monitor@server", PASSWORD)
    assert (found.host, found.port, found.database) == ("db.example.com", 6432, "dwh")
    assert found.query.get("application_name") == (options.partition("=")[2] or None)


def test_nor_does_one_among_the_options():
    found = url("postgresql://${HOST}/dwh?user=a@example.com&password=${PASSWORD}")
    assert (found.host, dict(found.query)) == ("db.example.com", {"user": "a@example.com", "password": PASSWORD})


@pytest.mark.parametrize("written", ["p@ss/w#rd", "p%40ss%2Fw%23rd"])
def test_a_whole_url_from_the_environment(monkeypatch, written):
    monkeypatch.setenv("URL", f"postgresql://monitor:{written}@db.example.com/dwh?sslmode=require")
    found = url("${URL}")
    assert (found.password, found.host, found.query["sslmode"]) == ("p@ss/w#rd", "db.example.com", "require")


def test_a_database_file_is_relative_to_the_configuration(tmp_path):
    assert url("sqlite:///data/a@b.db", tmp_path).database == str(tmp_path / "data" / "a@b.db")
    assert url(f"duckdb:///{tmp_path}/b.db", tmp_path / "elsewhere").database == str(tmp_path / "b.db")
    assert url("sqlite:///~/c.db", tmp_path).database == str(Path.home() / "c.db")
    assert url("duckdb:///:memory:", tmp_path).database == ":memory:"


def test_an_unset_variable_is_named():
    with pytest.raises(InputError, match="environment variable UNSET is not set"):
        url("postgresql://monitor:${UNSET}@db.example.com/dwh")


@pytest.mark.parametrize("text", ["host=db password=hunter2", "postgresql://monitor:hunter2@db:port/dwh"])
def test_a_malformed_url_is_not_repeated(text):
    with pytest.raises(InputError, match="not a SQLAlchemy URL") as refusal:
        url(text)
    assert "hunter2" not in str(refusal.value)


def test_settings_show_and_store_no_secret():
    database = Database(url="postgresql://monitor:hunter2@db.example.com/dwh")
    smtp = smtp_settings(Smtp(host="${HOST}", username="monitor", password="${PASSWORD}"))
    assert (smtp.host, smtp.password.get_secret_value()) == ("db.example.com", PASSWORD)
    shown = f"{database!r} {database.model_dump_json()} {smtp!r} {smtp.model_dump_json()}"
    assert "hunter2" not in shown
    assert PASSWORD not in shown
