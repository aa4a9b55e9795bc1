import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.message import EmailMessage

import pytest
from sqlalchemy import URL

from drift_tasks.config.services import Email
from drift_tasks.errors import DriftError, InputError, TransientError
from drift_tasks.record.database import HistoryDatabase
from drift_tasks.record.delivery import Letter, send_once
from tests.support.needs import free_port
from tests.support.projects import CHIEF, COMMITTEE
from tests.support.smtp import smtp_server

LOGIN = ("monitoring", "s3cr@t/pa#ss")
BOTH = [CHIEF, COMMITTEE]


def compose():
    message = EmailMessage()
    message["Subject"] = "Häufigkeit: REFIT"
    message.set_content("Prämie\n.\nafter a lone dot\n")
    return message


LETTER = Letter("motor", "2024Q2", ("routine", "digest"), BOTH, compose)


def email(server, **changes):
    return Email.model_validate({"from": "monitoring@example.com", "to": BOTH, "smtp": server.settings | changes})


@pytest.fixture
def ledger(tmp_path):
    return HistoryDatabase(URL.create("sqlite", database=str(tmp_path / "history.db")))


@pytest.fixture
def server():
    with smtp_server() as server:
        yield server


@pytest.mark.parametrize("security", ["none", "starttls", "tls"])
def test_a_mail_arrives_whole_and_once(ledger, security, monkeypatch):
    monkeypatch.setenv("MAIL_PASSWORD", LOGIN[1])
    with smtp_server(security=security, login=LOGIN) as server:
        settings = email(server, password="${MAIL_PASSWORD}")
        assert send_once(ledger, settings, LETTER) == BOTH
        assert send_once(ledger, settings, LETTER) == []
    [mail] = server.received
    assert mail.recipients == BOTH
    assert mail.message["Subject"] == "Häufigkeit: REFIT"
    assert mail.message.get_content().splitlines() == ["Prämie", ".", "after a lone dot"]
    assert mail.message["Date"].datetime.tzinfo


def test_senders_at_the_same_moment_send_one_mail(empty_history, server):
    with ThreadPoolExecutor(4) as pool:
        ledger = HistoryDatabase(empty_history)
        mailed = pool.map(lambda _: send_once(ledger, email(server), LETTER), range(4))
    assert sorted(mailed) == [[], [], [], BOTH]
    assert server.recipients == BOTH


def test_an_address_listed_twice_gets_one_mail_and_a_new_one_gets_its_own(ledger, server):
    assert len(send_once(ledger, email(server), replace(LETTER, recipients=[COMMITTEE.upper(), COMMITTEE]))) == 1
    assert send_once(ledger, email(server), LETTER) == [CHIEF]


@pytest.mark.parametrize(("reply", "kind"), [("550 No such user", InputError), ("450 Greylisted", TransientError)])
def test_a_refused_recipient_is_named_and_the_others_get_their_one_mail(ledger, server, reply, kind):
    server.refuse[CHIEF] = reply
    for _ in range(2):
        with pytest.raises(kind, match=rf"{CHIEF} \({reply}\)"):
            send_once(ledger, email(server), LETTER)
        assert server.recipients == [COMMITTEE]
    server.refuse.clear()
    assert send_once(ledger, email(server), LETTER) == [CHIEF]
    assert len({mail.message["Message-ID"] for mail in server.received}) == 1


@pytest.mark.parametrize(("reply", "kind"), [("451 Try later", TransientError), ("552 Too large", InputError)])
def test_a_refused_message_is_sent_by_the_next_attempt(ledger, server, reply, kind):
    server.replies.append(reply)
    with pytest.raises(kind, match=reply):
        send_once(ledger, email(server), LETTER)
    assert send_once(ledger, email(server), LETTER) == server.recipients == BOTH


def test_a_server_that_is_down_or_hangs_up_early_is_worth_a_retry(ledger, server):
    with pytest.raises(TransientError, match="cannot be reached"):
        send_once(ledger, email(server, port=free_port()), LETTER)
    server.hooks["rcpt"] = lambda: True
    with pytest.raises(TransientError, match="cannot be reached"):
        send_once(ledger, email(server), LETTER)
    assert send_once(ledger, email(server), LETTER) == server.recipients == BOTH


def test_a_lost_answer_fails_loudly_and_is_not_retried_by_itself(ledger, server):
    server.hooks["accepted"] = lambda: True
    with pytest.raises(DriftError, match="may or may not have arrived") as caught:
        send_once(ledger, email(server), LETTER)
    assert not isinstance(caught.value, TransientError)
    assert server.recipients == BOTH


@pytest.mark.parametrize(
    ("security", "changes", "cause"),
    [
        ("starttls", {"ca_file": None}, "certificate that is not trusted"),
        ("tls", {"ca_file": None}, "certificate that is not trusted"),
        ("starttls", {"ca_file": "absent.pem"}, "Cannot read certificates"),
        ("none", {"security": "starttls"}, "does not offer STARTTLS"),
        ("none", {"security": "tls"}, "could not agree on TLS"),
    ],
)
def test_no_login_is_sent_without_verified_tls(ledger, security, changes, cause):
    with smtp_server(security=security, login=LOGIN) as server, pytest.raises(InputError, match=cause):
        send_once(ledger, email(server, **changes), LETTER)
    assert server.logins == server.received == []


@pytest.mark.parametrize("password", ["wr@ng/pa#ss", "pässwört"])
def test_a_refused_login_does_not_show_the_password(ledger, password):
    with smtp_server(security="starttls", login=LOGIN) as server, pytest.raises(InputError, match="login") as caught:
        send_once(ledger, email(server, password=password), LETTER)
    assert password not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("host", ["smtp://monitoring:s3cret@127.0.0.1", "127.0.0.1:25", "127..1"])
def test_a_malformed_host_is_refused_without_being_quoted(ledger, server, host):
    with pytest.raises(InputError, match="name or address alone") as caught:
        send_once(ledger, email(server, host=host), LETTER)
    assert host not in str(caught.value)
