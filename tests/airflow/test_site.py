"""What people see and do in Airflow: the form, the run's page, the approval, and the site behind the login."""

import re
from contextlib import contextmanager
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest
from playwright.sync_api import expect

from tests.airflow.api import wait_for
from tests.airflow.insurer import EVERYONE, MAIL_SERVER_WARNINGS, USER_PASSWORD, Project, running_insurer
from tests.support.projects import CHIEF, COMMITTEE, OWNER

pytestmark = MAIL_SERVER_WARNINGS

APPROVER = "approver@example.com"
IS_AIRFLOW_3_2 = version("apache-airflow").startswith("3.2.")
PATIENCE = 120_000  # milliseconds
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def insurer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    settings = {"AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false", "DRIFT_CONFIG": f"{folder}/project/motor/drift.yaml"}
    with running_insurer(folder, **settings) as insurer:
        if IS_AIRFLOW_3_2:  # where an approval waits in the triggerer
            services = insurer.stack.services
            services["triggerer"] = services["scheduler"] | {"command": ["airflow", "triggerer", "--skip-serve-logs"]}
            insurer.stack.start("triggerer")
        yield insurer


@pytest.fixture(scope="module")
def deployed(insurer):
    schedule = {"approval": True, "approver_emails": [APPROVER], "retry_delay_seconds": 1}
    project = Project(insurer, "motor", models={"motor": {}, "home": {}}, schedule=schedule, features={})
    insurer.api.unpause(project.dag_id)
    insurer.add_user("actuary", "Op")
    return project


@pytest.fixture
def project(deployed):
    deployed.mail.received.clear()
    return deployed


@pytest.fixture(scope="module")
def reports(insurer, deployed):
    """What the task `report` returned, for each model."""
    form = {"period": "2024Q2", "send": False}
    runs = {model: insurer.api.trigger(f"drift_{model}", **form) for model in ("motor", "home")}
    return {model: run.ends().xcom("report") for model, run in runs.items()}


@contextmanager
def signing_in(browser, url):
    """Opens a link as someone who is not signed in yet."""
    with browser.new_page(viewport={"width": 1400, "height": 1000}, locale="en-GB") as page:
        page.set_default_timeout(PATIENCE)
        page.goto(url)
        page.locator("#username").fill("actuary")
        page.locator("#password").fill(USER_PASSWORD)
        page.locator("#password").press("Enter")
        yield page


def follow(page, link):
    """Airflow opens some links in a new tab."""
    page.goto(urljoin(page.url, link.get_attribute("href")))


def link_in(mail, part):
    return re.search(rf"http://\S*{part}\S*[^\s.]", mail)[0]


def test_in_a_browser_a_trigger_leads_to_the_report(insurer, project, browser):
    before = insurer.api.runs(project.dag_id, "manual")
    with signing_in(browser, f"{insurer.stack.url}/dags/{project.dag_id}") as page:
        page.get_by_role("button", name="Trigger").first.click()
        page.locator("#element_period").fill("Q3 2024 ")
        page.locator("#element_period").blur()
        page.get_by_role("dialog").get_by_role("button", name="Trigger").last.click()
        (run,) = wait_for(lambda: insurer.api.runs(project.dag_id, "manual")[len(before) :], "the run")
        page.goto(f"{insurer.stack.url}{run.ends().path}".replace("dagRuns", "runs"))
        expect(page.get_by_text("2024Q3: RECALIBRATE.").first).to_be_visible()
        if IS_AIRFLOW_3_2:  # where the note is behind a button
            page.get_by_role("button", name="Note", exact=True).first.click()
        follow(page, page.get_by_role("link", name="Read the report").first)
        expect(page.locator("body")).to_contain_text(run.xcom("report")["headline"])
        assert page.url == link_in(project.mail_to(COMMITTEE)[0], "/drift/")
    buttons = insurer.api("GET", f"{run.path}/taskInstances/report/links")["extra_links"]
    assert buttons == {"Report": run.xcom("report")["url"]}


def test_in_a_browser_an_approval_request_leads_to_the_committees_mail_with_the_signed_pack(project, browser):
    reason = "A one-off flood in the west."
    run = project.trigger("2024Q4", mode="governance")
    run.question()
    assert project.mail.recipients == [APPROVER, OWNER]
    with signing_in(browser, link_in(project.mail_to(APPROVER)[0], "/approval/")) as page:
        expect(page.get_by_text(run.xcom("report")["headline"]).first).to_be_visible()
        expect(page.get_by_text("A/E").first).to_be_visible()
        page.locator("#element_reason").fill(reason)
        page.get_by_role("spinbutton").fill("1.05")
        page.get_by_role("spinbutton").blur()
        page.get_by_role("button", name="Override: RECALIBRATE").click()
        run.ends()

    (mail,) = (mail.message for mail in project.mail.received if COMMITTEE in mail.recipients)
    attached = {Path(part.get_filename()).suffix: part.get_content() for part in mail.iter_attachments()}
    assert project.mail.recipients == sorted([*EVERYONE, CHIEF, APPROVER, OWNER])
    assert "RECALIBRATE" in mail["Subject"]
    assert all(words in attached[".html"] for words in (reason, "actuary", "1.05"))
    assert "evidence" in run.api("GET", f"{run.path}/taskInstances/approval/-1/hitlDetails")["params_input"]
    assert run.note().startswith("2024Q4: RECALIBRATE, by actuary")
    with signing_in(browser, link_in(project.mail_to(COMMITTEE)[0], "/drift/")) as page:
        expect(page.locator("body")).to_contain_text(reason)


def test_an_override_without_a_reason_is_asked_again_and_a_changed_decision_is_mailed(insurer, project):
    run = insurer.api.trigger("drift_home", period="2024Q3", mode="governance")
    assert "Override: RECALIBRATE" not in run.question()["options"]
    assert run.answer("Override: OK", reason=" ") == 200
    run.question()
    assert "without a reason, so nothing was recorded" in project.mail_to(APPROVER)[1]
    assert project.mail_to(COMMITTEE) == []

    assert run.answer("Approve") == 200
    assert run.ends().xcom("sign_off")["reason"] == ""
    run.clear("approval").question()
    assert run.answer("Reject", reason="March is missing.") == 200
    assert "Rejected by" in run.ends().note()
    assert ["March is missing." in mail for mail in project.mail_to(COMMITTEE)] == [False, True]


def test_an_answer_to_the_evidence_of_an_earlier_report_is_not_recorded(insurer, project):
    run = insurer.api.trigger("drift_home", period="2024Q4", mode="governance")
    run.question()
    insurer.sql("update scored set claims = claims + 1 where period_start = '2024-10-01' and driver_age = 30")
    try:
        shown = run.clear("extract").question()["params"]["evidence"]["value"]
    finally:
        insurer.sql("update scored set claims = claims - 1 where period_start = '2024-10-01' and driver_age = 30")
    assert run.answer("Approve", evidence=shown) == 200
    assert "evidence of an earlier report" in run.ends("failed").note()
    assert project.mail_to(COMMITTEE) == []


def test_a_mistake_is_one_line_on_the_run_and_mails_nobody(insurer, project):
    runs = [project.trigger("2127Q3", send=False), project.trigger("Q5 2024")]
    future, misspelt = (run.ends("failed").note() for run in runs)
    assert future.startswith("Not run, and nobody was mailed: 2127Q3 has not finished")
    assert misspelt.startswith("Not run, and nobody was mailed: 'Q5 2024' is not a period.")
    assert project.mail.received == []

    insurer.api("PATCH", f"{runs[0].path}?update_mask=note", note="My slip.")
    assert runs[0].clear("extract").ends("failed").note() == "My slip."


def get(insurer, path, api=None):
    """The path is sent as it is written, which a browser or httpx would tidy first."""
    connection = HTTPConnection("127.0.0.1", insurer.stack.api_port, timeout=120)
    try:
        connection.request("GET", path, headers={"Authorization": api.client.headers["Authorization"]} if api else {})
        reply = connection.getresponse()
        return httpx.Response(reply.status, headers=reply.getheaders(), content=reply.read())
    finally:
        connection.close()


def path_of(report):
    return httpx.URL(report["url"]).path


def test_every_link_from_the_overview_is_served_and_runs_no_script(insurer, reports):
    seen, waiting = set(), ["/drift/"]
    while waiting:
        seen.add(path := waiting.pop())
        reply = get(insurer, path, insurer.api)
        assert reply.status_code == 200, path
        if reply.headers["Content-Type"].startswith("text/html"):
            assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
            links = {urljoin(path, link) for link in re.findall(r'<a [^>]*href="([^"#]+)', reply.text)}
            waiting += links - seen - set(waiting)
    assert {path_of(report) for report in reports.values()} <= seen
    assert any(path.endswith(".xlsx") for path in seen)


def test_someone_who_is_not_signed_in_is_sent_to_the_login(insurer, reports):
    for path in ("/drift/", path_of(reports["motor"])):
        reply = get(insurer, path)
        assert (reply.status_code, reply.content) == (307, b"")
        assert httpx.URL(reply.headers["Location"]).params["next"] == insurer.stack.url + path


def test_a_role_sees_only_the_models_whose_dags_it_may_read(insurer, reports):
    actions = [{"action": {"name": "can_read"}, "resource": {"name": "DAG:drift_motor"}}]
    insurer.api("POST", f"{insurer.stack.url}/auth/fab/v1/roles", name="motor_team", actions=actions)
    motor_only, nobody = insurer.add_user("underwriter", "motor_team"), insurer.add_user("visitor", "Public")
    paths = ["/drift/", path_of(reports["motor"]), path_of(reports["home"]), "/drift/home/index.html"]
    assert [get(insurer, path, insurer.api).status_code for path in paths] == [200] * 4
    assert [get(insurer, path, motor_only).status_code for path in paths] == [200, 200, 404, 404]
    assert [get(insurer, path, nobody).status_code for path in paths] == [404] * 4
    assert ["home/" in get(insurer, "/drift/", api).text for api in (insurer.api, motor_only)] == [True, False]
    assert get(insurer, path_of(reports["home"]).replace("/home/", "/motor/../home/"), motor_only).status_code == 404


def test_no_path_leads_out_of_the_site(insurer, reports):
    output, folder = insurer.stack.folder / "runs", Path(reports["motor"]["folder"])
    (output / "private.html").write_text("private")
    kept = [output / "private.html", *(file for file in folder.rglob("*") if file.suffix in (".parquet", ".json"))]
    assert any(file.suffix == ".parquet" for file in kept)
    for file in (kept[0], *{file.suffix: file for file in kept}.values()):
        inside = file.relative_to(output)
        for path in (inside, file, f"../{inside}", f"%2e%2e/{inside}", f"motor/..%2f..%2f{inside}", f"..%5c{inside}"):
            assert get(insurer, f"/drift/{path}", insurer.api).status_code == 404, path
