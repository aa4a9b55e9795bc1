import shutil
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote

import pytest
from openpyxl import load_workbook

from drift_tasks.config.loading import load_config
from drift_tasks.steps import audit, mail, site, tasks
from drift_tasks.steps.planning import plan
from tests.support.projects import CHIEF, COMMITTEE, MODEL, OWNER, write_config, write_project

ADDRESS = "https://intranet.example.com/drift"
REASON = "The new scheme is not in these data. " * 20 + "So refit."


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    config = load_config(write_project(folder))
    run = plan(config, MODEL, "2024Q2")
    assert tasks.run_all(config, run).verdict == "OK"
    return folder, run


@pytest.fixture
def ready(original, tmp_path, server):
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True)
    return load_config(write_config(tmp_path, smtp=server.settings, site_url=ADDRESS)), original[1]


def sign(config, decision="accept", **options):
    return audit.sign_off(config, MODEL, "2024Q2", by="Chair", decision=decision, **options)


def test_an_override_is_in_the_subject_both_bodies_and_every_attachment(ready, server):
    config, run = ready
    assert mail.mail(config, run) == [COMMITTEE]
    sign(config, "override", verdict="REFIT", reason=REASON)
    assert [mail.mail_decision(config, MODEL, run.id) for _ in range(2)] == [[COMMITTEE, CHIEF], []]
    assert mail.mail(config, run) == []

    message = server.received[-1].message
    assert message["Subject"] == "[REFIT, overridden by Chair from OK] motor, 2024Q2"
    page, workbook = (part.get_content() for part in message.iter_attachments())
    cells = " ".join(str(cell) for row in load_workbook(BytesIO(workbook))["Summary"].values for cell in row)
    bodies = [message.get_body((kind,)).get_content() for kind in ("plain", "html")]
    for text in (*bodies, page, cells):
        text = " ".join(text.split())
        assert all(words in text for words in ("Overridden to REFIT by Chair", REASON, "The pipeline’s verdict"))
        assert not any(words in text for words in ("Leave the model", "Signature"))


def test_a_mail_links_to_pages_that_exist(ready):
    config, run = ready
    message = mail.draft(config, run)
    links = site.links(config, MODEL, run.period, run.id).values()
    assert len(links) == 3
    for link in links:
        assert all(link in message.get_body((kind,)).get_content() for kind in ("plain", "html"))
        assert Path(site.site_folder(config), unquote(link.removeprefix(f"{ADDRESS}/"))).is_file()


def test_a_rejection_reaches_only_those_who_had_heard(ready, server):
    config, run = ready
    sign(config, "reject", reason="The extract is wrong")
    assert mail.mail(config, run) == mail.mail_decision(config, MODEL, run.id) == []
    mail.mail_owner(config, run, "Awaiting approval")
    assert mail.mail(config, run) == [OWNER]
    assert server.received[-1].message["Subject"].startswith("[OK, REJECTED by Chair]")


def test_each_change_is_mailed_and_a_repeat_is_not(ready):
    config, run = ready
    told = []
    for decision in ("accept", "accept", "reject", "accept"):
        sign(config, decision)
        told.append(mail.mail(config, run))
    assert told == [[COMMITTEE], [], [COMMITTEE], [COMMITTEE]]


def test_those_who_heard_of_a_refit_hear_that_it_is_off_unless_they_have_left_the_list(ready, tmp_path, server):
    config, run = ready
    sign(config, "override", verdict="REFIT", reason="In doubt")
    assert mail.mail(config, run) == [COMMITTEE, CHIEF]
    sign(config)
    assert mail.mail(config, run) == [COMMITTEE, CHIEF]
    sign(config, "reject")
    email = {"from": "monitoring@example.com", "to": [COMMITTEE], "smtp": server.settings}
    assert mail.mail(load_config(write_config(tmp_path, email=email)), run) == [COMMITTEE]
