"""Airflow's connections as the command line meets them. test_faults.py meets them inside tasks."""

import json

import pytest

from tests.airflow.isolated import last_json, run_python
from tests.support.oauth2 import CLIENT, MAILBOX, mail_behind_oauth2

pytestmark = pytest.mark.slow

PASSWORD = "Zq7@tk/93#vX"
LOGIN = {"host": "127.0.0.1", "login": "monitor", "password": PASSWORD}
CONNECTIONS = {
    "book": LOGIN | {"conn_type": "postgres", "port": 6543, "schema": "dw", "extra": {"sslmode": "verify-full"}},
    "odd": LOGIN | {"conn_type": "no_such_type"},
    "usual": LOGIN | {"conn_type": "smtp", "port": 587},
    "port_465": LOGIN | {"conn_type": "smtp", "port": 465},
    "ssl_only": LOGIN | {"conn_type": "smtp", "extra": {"disable_tls": True}},
    "starttls_only": LOGIN | {"conn_type": "smtp", "extra": {"disable_ssl": "True", "disable_tls": "False"}},
    "relay": {"conn_type": "smtp", "host": "127.0.0.1", "extra": {"disable_tls": True, "disable_ssl": True}},
    "hostless": {"conn_type": "smtp"},
}
STORE = f"""
    from airflow.models import Connection
    from airflow.utils.db import initdb
    from airflow.utils.session import create_session

    initdb()
    with create_session() as session:
        session.add(Connection("stored", "postgres", host="127.0.0.1", login="monitor", password={PASSWORD!r}))
"""
LOOK_UP = """
    import json, logging, sys
    from drift_tasks.airflow.connections import database_access, smtp_settings
    from drift_tasks.config.services import Smtp
    from drift_tasks.errors import InputError

    def database(name):
        url = database_access(name).url
        return url.translate_connect_args() | {"backend": url.get_backend_name(), "query": dict(url.query)}

    def mail(name, **stated):
        smtp = smtp_settings(Smtp(connection=name, **stated))
        return smtp.model_dump(mode="json") | {"password": smtp.password and smtp.password.get_secret_value()}

    def attempt(look_up, name):
        try:
            return look_up(name)
        except InputError as error:
            return str(error)

    logging.basicConfig(stream=sys.stderr, level="INFO", format="own format: %(message)s")
    found = {name: attempt(database, name) for name in ("book", "stored", "odd", "absent")}
    for name in ("usual", "port_465", "ssl_only", "starttls_only", "relay", "hostless"):
        found[name] = attempt(mail, name)
    found["stated"] = mail("usual", port=2525, security="none", timeout_seconds=5)
    logging.getLogger("drift_tasks.steps").info("progress")
    print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def looked_up(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    stored = run_python(STORE, home)
    assert stored.returncode == 0, stored.stderr
    return run_python(
        LOOK_UP, home, **{f"AIRFLOW_CONN_{name.upper()}": json.dumps(c) for name, c in CONNECTIONS.items()}
    )


@pytest.fixture
def found(looked_up):
    return last_json(looked_up)


def test_a_database_connection_keeps_its_password_and_its_tls_settings(found):
    login = {"backend": "postgresql", "host": "127.0.0.1", "username": "monitor", "password": PASSWORD}
    assert found["book"] == login | {"port": 6543, "database": "dw", "query": {"sslmode": "verify-full"}}


def test_a_connection_in_airflows_own_database_is_found(found):
    assert found["stored"]["password"] == PASSWORD


def test_a_mail_connection_is_encrypted_unless_it_turns_off_both_kinds(found):
    expected = {"usual": "starttls", "port_465": "tls", "ssl_only": "tls", "starttls_only": "starttls", "relay": "none"}
    assert {name: found[name]["security"] for name in expected} == expected
    assert (found["usual"]["username"], found["usual"]["password"], found["relay"]["username"]) == (
        "monitor",
        PASSWORD,
        None,
    )


def test_the_configuration_wins_over_the_connection(found):
    assert [found["stated"][key] for key in ("host", "port", "security", "timeout_seconds")] == [
        "127.0.0.1",
        2525,
        "none",
        5,
    ]


@pytest.mark.parametrize(
    ("name", "mend"), [("absent", "AIRFLOW_CONN_ABSENT"), ("odd", "install its provider"), ("hostless", "has no host")]
)
def test_a_bad_connection_is_named_with_its_mend(found, name, mend):
    assert name in found[name] and mend in found[name]


LOG_IN = """
    import json, sys
    from drift_tasks.config.services import Smtp
    from drift_tasks.connections import smtp_settings
    from drift_tasks.errors import InputError
    from drift_tasks.record.smtp import session

    def log_in(name):
        try:
            with session(Smtp(connection=name, ca_file=CA_FILE)):
                return "in"
        except InputError as error:
            return str(error)

    found = {name: log_in(name) for name in ("by_secret", "by_token", "no_secret", "no_mailbox")}
    print(json.dumps(found | {"microsoft": smtp_settings(Smtp(connection="microsoft")).oauth2.model_dump(mode="json")}))
"""


def test_a_mail_connection_logs_in_by_oauth2(tmp_path):
    with mail_behind_oauth2() as (mail, tokens):
        mail.tokens.append("kept-fresh")
        client = CLIENT | {"token_url": tokens.url}
        given = {
            "by_secret": (MAILBOX, client),
            "by_token": (None, client | {"access_token": "kept-fresh", "from_email": "sender@example.com"}),
            "no_secret": (MAILBOX, client | {"client_secret": ""}),
            "no_mailbox": (None, client),
            "microsoft": (MAILBOX, CLIENT | {"tenant_id": "insurer"}),  # only looked up
        }
        server = {"conn_type": "smtp", "host": "127.0.0.1", "port": mail.port}
        connections = {
            f"AIRFLOW_CONN_{name.upper()}": json.dumps(
                server | {"login": login, "extra": extra | {"auth_type": "oauth2"}}
            )
            for name, (login, extra) in given.items()
        }
        done = run_python(LOG_IN.replace("CA_FILE", repr(mail.settings["ca_file"])), tmp_path, **connections)
    found = last_json(done)
    assert (found["by_secret"], found["by_token"]) == ("in", "in")
    assert (mail.logins, len(tokens.asked)) == ([MAILBOX, "sender@example.com"], 1)
    assert "'no_secret'" in found["no_secret"] and "client_secret" in found["no_secret"]
    assert "has no login" in found["no_mailbox"]
    assert found["microsoft"]["scope"] == "https://outlook.office.com/.default"
    assert CLIENT["client_secret"] not in done.stdout + done.stderr


def test_airflow_leaves_the_callers_output_and_logging_alone(looked_up):
    assert len(looked_up.stdout.splitlines()) == 1
    assert "own format: progress" in looked_up.stderr
