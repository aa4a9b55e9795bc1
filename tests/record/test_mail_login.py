import logging
import socket
import traceback
from email.message import EmailMessage
from urllib.parse import quote_plus

import pytest
import requests

from drift_tasks.config.loading import load_config, validate
from drift_tasks.config.salvage import salvage
from drift_tasks.config.services import Smtp
from drift_tasks.errors import InputError, TransientError
from drift_tasks.record.smtp import session
from tests.support.oauth2 import CLIENT, MAILBOX, mail_behind_oauth2
from tests.support.projects import write_config
from tests.support.smtp import smtp_server


@pytest.fixture
def servers():
    with mail_behind_oauth2() as both:
        yield both


def send(server, **oauth2):
    settings = server.settings | ({"oauth2": server.settings["oauth2"] | oauth2} if oauth2 else {})
    with session(validate(Smtp, settings, origin="test")) as (client, _):
        client.send_message(EmailMessage(), MAILBOX, ["committee@example.com"])


def test_a_client_logs_in_with_a_token_that_nobody_else_sees(servers, monkeypatch, caplog):
    mail, tokens = servers
    caplog.set_level(logging.CRITICAL, "mail.log")  # the test's own server
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("MAIL_SECRET", CLIENT["client_secret"])
    send(mail, client_secret="${MAIL_SECRET}", scope="mail.send")
    assert (mail.logins, mail.recipients) == ([MAILBOX], ["committee@example.com"])
    assert tokens.asked == [CLIENT | {"grant_type": "client_credentials", "scope": "mail.send"}]
    shown = caplog.text + repr(Smtp(**mail.settings)) + Smtp(**mail.settings).model_dump_json()
    secrets = (CLIENT["client_secret"], quote_plus(CLIENT["client_secret"]), *mail.tokens)
    assert [secret for secret in secrets if secret in shown] == []


def test_a_user_logs_in_with_a_refresh_token(servers):
    mail, tokens = servers
    send(mail, refresh_token="long-lived")
    assert tokens.asked == [CLIENT | {"grant_type": "refresh_token", "refresh_token": "long-lived"}]
    assert len(mail.received) == 1


def test_a_refresh_token_that_is_replaced_at_each_use_is_kept_encrypted(servers, tmp_path):
    mail, tokens = servers
    tokens.refresh_token = mail.settings["oauth2"]["refresh_token"] = "first"
    path = write_config(tmp_path, smtp=mail.settings)
    # Airflow mails a failure with what it can salvage of the configuration.
    for settings in (load_config(path), salvage(path).outlines[0].contacts, load_config(path)):
        with session(settings.email.smtp):
            pass
    assert len(mail.logins) == len({form["refresh_token"] for form in tokens.asked}) == 3
    (kept,) = (tmp_path / "runs").rglob("*.token")
    assert tokens.refresh_token not in kept.read_text()

    tokens.refresh_token = mail.settings["oauth2"]["refresh_token"] = "after signing in again"
    with session(load_config(write_config(tmp_path, smtp=mail.settings)).email.smtp):
        assert len(mail.logins) == 4


def test_storage_that_cannot_keep_a_refresh_token_does_not_stop_the_mail(servers, tmp_path, caplog):
    mail, tokens = servers
    tokens.refresh_token = mail.settings["oauth2"]["refresh_token"] = "first"
    (tmp_path / "runs").write_text("not a folder")
    with session(load_config(write_config(tmp_path, smtp=mail.settings)).email.smtp):
        assert mail.logins == [MAILBOX] and "refresh token was not kept" in caplog.text


def test_a_tenant_stands_for_microsofts_address_and_scope(servers, monkeypatch):
    mail, tokens = servers
    urls, really_send = [], requests.Session.send

    def to_our_service(client, request, **options):
        urls.append(request.url)
        request.url = tokens.url
        return really_send(client, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.Session, "send", to_our_service)
    send(mail, token_url=None, tenant_id="insurer.example")
    assert urls == ["https://login.microsoftonline.com/insurer.example/oauth2/v2.0/token"]
    assert tokens.asked[0]["scope"] == "https://outlook.office365.com/.default"


def test_a_wrong_secret_is_sent_once_and_never_shown(servers):
    mail, tokens = servers
    for _ in range(2):
        with pytest.raises(InputError, match=r"refused the login \(invalid_client, AADSTS7000215\)") as refusal:
            send(mail, client_secret="hunter" + "2")
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
    assert (len(tokens.asked), mail.logins) == (1, [])


def test_a_token_that_the_mail_server_refuses_is_sent_once(servers):
    mail, tokens = servers
    tokens.replies.append((200, '{"access_token": "for-another-mailbox"}'))
    for _ in range(2):
        with pytest.raises(InputError, match=r"refused the login \(535\).*the client may send"):
            send(mail)
    assert mail.logins == [MAILBOX]


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (503, "<html>Busy</html>", TransientError),
        (429, '{"error": "slow_down"}', TransientError),
        (400, '{"error": "temporarily_unavailable"}', TransientError),
        (404, "<html>Not here</html>", InputError),
        (200, "{}", InputError),
        (307, "", InputError),
    ],
)
def test_only_a_busy_token_service_is_worth_a_retry(servers, status, body, kind):
    mail, tokens = servers
    tokens.replies.append((status, body))
    with pytest.raises(kind, match=f"token service 127.0.0.1 .*{status}"):
        send(mail)
    assert len(tokens.asked) == 1


def test_and_one_that_is_down(servers):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(TransientError, match="cannot be reached"):
            send(servers[0], token_url=f"https://127.0.0.1:{closed.getsockname()[1]}/token")


def test_a_secret_goes_only_over_verified_tls(servers, monkeypatch):
    mail, tokens = servers
    with pytest.raises(InputError, match="must start with https://"):
        send(mail, token_url=tokens.url.replace("https", "http"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", mail.settings["ca_file"])  # another authority's
    with pytest.raises(InputError, match="not trusted"):
        send(mail)
    assert tokens.asked == []


@pytest.mark.parametrize(
    ("server", "mend", "tries"),
    [
        ({}, "Check the username and password", 1),
        ({"without": ["PLAIN"]}, "Check the username and password", 1),
        ({"refusal": "535 5.7.139 Authentication unsuccessful, basic authentication is disabled"}, "smtp.oauth2", 1),
        ({"without": ["PLAIN", "LOGIN"]}, "takes no password. Give email.smtp.oauth2", 0),
    ],
)
def test_a_refused_password_is_tried_once_and_by_one_mechanism(server, mend, tries):
    with smtp_server(security="starttls", login=(MAILBOX, "right"), **server) as mail:
        mail.settings["password"] = f"wrong {server}"
        for _ in range(2):
            with pytest.raises(InputError, match=mend):
                send(mail)
        assert len(mail.logins) == tries


def test_a_server_that_offers_only_the_login_mechanism():
    with smtp_server(security="starttls", login=(MAILBOX, "right"), without=["PLAIN"]) as mail:
        send(mail)
        assert len(mail.received) == 1


@pytest.mark.parametrize(
    ("settings", "mend"),
    [
        ({"oauth2": CLIENT}, "give tenant_id"),
        ({"oauth2": {"tenant_id": "t", "client_id": "c"}}, "client_secret"),
        ({"oauth2": CLIENT | {"access_token": "t"}}, "either access_token"),
        ({"oauth2": {"access_token": "t"}, "password": "p"}, "either password or oauth2"),
        ({"oauth2": {"access_token": "t"}, "username": None}, "needs a username"),
    ],
)
def test_settings_that_give_no_login_are_refused(settings, mend):
    with pytest.raises(InputError, match=mend):
        validate(Smtp, {"host": "127.0.0.1", "username": MAILBOX} | settings, origin="test")
