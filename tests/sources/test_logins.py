"""A driver's own arguments, and logins that are refused."""

import json
import traceback
from contextlib import suppress
from unittest.mock import patch

import psycopg
import pytest
from sqlalchemy import make_url

from drift_tasks.config.loading import validate
from drift_tasks.config.source import Source
from drift_tasks.errors import InputError
from drift_tasks.logins import LoginRefused
from drift_tasks.record.database import HistoryDatabase
from drift_tasks.record.folder import stored_configuration
from drift_tasks.sources.warehouse.reader import Warehouse
from tests.sources.books import scored_model

URL = "postgresql://reader@127.0.0.1/book"


def connect(url, **settings):
    with Warehouse(Source(url=url, query="extract.sql", **settings)):
        pass


def test_a_driver_gets_its_own_arguments_and_nothing_keeps_them(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY_PHRASE", "open 'sesame'")
    arguments = {"options": {"phrases": ["${KEY_PHRASE}"]}, "sslpassword": "written-out", "connect_timeout": 7}
    model = scored_model(tmp_path, URL, "", {"connect_args": arguments})
    echo = psycopg.ProgrammingError("invalid connection option open 'sesame' written-out")
    with (
        patch("psycopg.connect", side_effect=echo) as driver,
        pytest.raises(InputError, match="invalid connection option") as failure,
        Warehouse(model.source),
    ):
        pass
    assert driver.call_args.kwargs["options"] == {"phrases": ["open 'sesame'"]}
    assert driver.call_args.kwargs["connect_timeout"] == 7
    shown = "".join(traceback.format_exception(failure.value)) + repr(model) + json.dumps(stored_configuration(model))
    assert "sesame" not in shown and "written-out" not in shown


def test_an_airflow_connection_has_its_own_place_for_them():
    with pytest.raises(InputError, match="in its Extra"):
        validate(Source, {"connection": "book", "query": "q.sql", "connect_args": {"role": "reader"}}, origin="test")


def test_redshift_is_not_read_as_postgresql():
    with patch("psycopg.connect") as driver, pytest.raises(InputError, match=r"redshift\+redshift_connector://"):
        connect("postgresql://reader@book.example.eu-west-1.redshift.amazonaws.com/book")
    driver.assert_not_called()


def test_a_fault_in_unknown_words_is_not_tried_again():
    refusal = psycopg.OperationalError("FATAL: Passwort-Authentifizierung für Benutzer »reader« fehlgeschlagen")
    with patch("psycopg.connect", side_effect=refusal), pytest.raises(InputError, match="Passwort"):
        connect(URL)


@pytest.mark.parametrize("opens", [connect, lambda url: HistoryDatabase(make_url(url))], ids=["source", "history"])
def test_a_command_tries_a_refused_login_once(postgres, opens):
    wrong = make_url(postgres).set(username="stranger", password=f"not for {opens.__name__}")
    with patch("psycopg.connect", wraps=psycopg.connect) as driver:
        for _ in range(3):  # as for three models, or three periods of a backfill
            with pytest.raises(LoginRefused, match="authentication failed"):
                opens(wrong.render_as_string(hide_password=False))
        assert driver.call_count == 1
        with suppress(LoginRefused):
            opens(wrong.set(password=f"mended for {opens.__name__}").render_as_string(hide_password=False))
        assert driver.call_count == 2
