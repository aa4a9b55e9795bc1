import re
from email import message_from_bytes, policy

import pytest

from drift_tasks.config.branding import Branding
from drift_tasks.decision.advice import PriceCall
from drift_tasks.decision.changes import Change
from drift_tasks.reporting.mail import compose_failure, compose_report
from drift_tasks.reporting.wording import asks, diagnosis, minutes, watch
from tests.reporting.books import ACCEPTED, AWKWARD, case, renamed, signed

PACK = {"report.html": "<p>£</p>".encode(), "report.pdf": b"%PDF\x00\xff", "tables.xlsx": b"PK\x03\x04"}
PACK["proposed_tariff.csv"] = b"factor,level,relativity\nbase,,0.1\n"


def received(message):
    sent = message.as_bytes(policy=policy.SMTP)
    assert sent.isascii()
    assert max(map(len, sent.splitlines())) < 998
    return message_from_bytes(sent, policy=policy.default)


def bodies(message):
    return [message.get_body((kind,)).get_content() for kind in ("plain", "html")]


@pytest.mark.parametrize(
    ("name", "subject"),
    [
        ("ok", r"\[OK\]"),
        ("level", r"\[RECALIBRATE × 1\.\d{3}\]"),
        ("lapse", r"\[RECALIBRATE odds × 1\.\d{3}\]"),
        ("segment", r"\[REFIT\]"),
        ("unlabelled", r"\[NO VERDICT\]"),
        ("disaster", r"\[NO VERDICT, ESCALATED\]"),
    ],
)
def test_the_subject_has_the_verdict_and_both_bodies_the_essentials(name, subject):
    result = case(name)
    message = received(compose_report(result, PACK, Branding()))
    assert re.fullmatch(rf"{subject} motor, 2025Q3 \(synthetic data\)", message["Subject"])
    account = *diagnosis.paragraphs(result).values(), *watch.lines(result, with_p=False)
    for body in bodies(message):
        body = " ".join(body.replace("&lt;", "<").replace("&gt;", ">").split())
        for part in (asks.action(result), minutes.two_sentences(result), *account, "31 October 2025"):
            assert part in body


@pytest.mark.parametrize(("name", "ending"), [("level", ""), ("ok_but_open", "; REFIT still open")])
def test_the_subject_gives_the_prices_factor_and_a_rejection_of_it(name, ending):
    result = signed(case(name), ACCEPTED.model_copy(update={"decision": "reject"}))
    price = PriceCall(title="Car", verdict="RECALIBRATE", is_total=False, elsewhere=False)
    result = result.model_copy(update={"advice": result.advice.within_price(price, [Change(factor=1.3)])})
    subject = compose_report(result, PACK, Branding())["Subject"]
    assert subject.startswith(f"[RECALIBRATE × 1.300, for its price, REJECTED by Head of Pricing{ending}]")


def test_the_pack_is_attached_byte_for_byte():
    message = received(compose_report(case("ok"), PACK, Branding()))
    attached = {part.get_filename(): part.get_payload(decode=True) for part in message.iter_attachments()}
    assert attached == {f"motor-2025Q3-{name}": content for name, content in PACK.items()}


def test_the_html_body_uses_nothing_that_outlook_drops():
    html = bodies(compose_report(case("crowded"), PACK, Branding()))[1]
    assert not re.search(r"<(style|svg|img|script|link|div)|class=|display:|var\(|url\(", html)


def test_a_note_comes_first_and_a_sign_off_is_shown():
    message = compose_report(signed(case("ok"), ACCEPTED), PACK, Branding(), note="Awaiting your approval")
    for body in bodies(message):
        assert body.index("Awaiting your approval") < body.index("motor") < body.index("Accepted by Head of Pricing")


def test_a_team_adds_to_the_body(tmp_path):
    (tmp_path / "ours.html").write_text('{% extends "mail/report.html" %}{% block notes %}Ask Pricing{% endblock %}')
    for body in bodies(compose_report(case("ok"), PACK, Branding(mail_template=tmp_path / "ours.html"))):
        assert "Ask Pricing" in body


def test_the_text_part_has_no_markup_and_gives_each_address_once_and_whole():
    form, report = "https://example.com/form?a=1&b=2", "https://example.com/" + "long-name/" * 12 + "?a=1&b=2"
    message = compose_report(case("segment"), PACK, Branding(), note=f"Decide at {form}", links={"Report": report})
    text = bodies(received(message))[0]
    assert text.split()[:3] == ["Decide", "at", form]
    assert text.count(form) == text.splitlines().count(f"Report: {report}") == 1
    assert "Model | motor" in text.splitlines()
    assert not re.search(r"</|<!|&\w+;|style=|bar’s", text)


@pytest.mark.parametrize("text", AWKWARD)
def test_names_stay_text_in_headers_and_file_names(text):
    report = received(compose_report(renamed(text), PACK, Branding(team=text)))
    for message in (report, received(compose_failure(text, "2025Q3", text, Branding()))):
        assert set(message.keys()) == {"Subject", "MIME-Version", "Content-Type"}
        assert " ".join(text.replace("=?", "= ?").split())[:30] in message["Subject"]
        assert "<script" not in bodies(message)[1]
        assert " ".join(text.split())[:30] in " ".join(bodies(message)[0].split())
    for part in report.iter_attachments():
        assert re.fullmatch(r"\w[\w-]*\.(html|pdf|xlsx|csv)", part.get_filename())


def test_a_failure_names_its_cause_and_never_reads_as_health():
    message = received(compose_failure("motor", "2025Q3", "The warehouse is down.\nTry later.", Branding()))
    assert message["Subject"] == "[FAILED] motor, 2025Q3"
    for body in bodies(message):
        assert "The warehouse is down." in body
        assert "do not take the model to be healthy" in body
