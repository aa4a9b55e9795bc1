"""What can be read of a file that is not valid YAML: enough to keep each DAG, and to tell its owner."""

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.config.salvage import salvage
from drift_tasks.errors import InputError

FILE = """\
output: runs
email:
  from: monitoring@example.com
  to: [committee@example.com]
  smtp: office_mail
models:
  motor: &motor
    family: poisson
    reference: 2024Q1
    trained_until: 2023-12-31
    owner_email: motor@example.com
    schedule: monthly
    source:
      connection: warehouse
      query: extract.sql
    features:
      age: numeric
      region: categorical
  home:
    <<: *motor
    version: "7"
    owner_email: home@example.com
"""
MISTAKES = {
    "a tab": ("    family", "\tfamily"),
    "tabs throughout": ("  ", "\t"),
    "a no-break space": ("      age: n", "    \N{NO-BREAK SPACE} age:\N{NO-BREAK SPACE}n"),
    "one space too many": ("    reference", "     reference"),
    "one space too few": ("    reference", "   reference"),
    "a colon in a value": ("poisson", "poisson: claims"),
    "a missing colon": ("reference:", "reference"),
    "an open quote": ("family: poisson", 'family: "poisson'),
    "an open bracket": ("age: numeric", "age: [numeric"),
    "a key twice": ("    family: poisson\n", "    family: poisson\n    family: gamma\n"),
    "an impossible date": ("12-31", "02-30"),
    "a merge conflict": ("    family: poisson\n", "<<<<<<< HEAD\n    family: poisson\n=======\n>>>>>>> other\n"),
    "junk at the end": ("home@example.com\n", "home@example.com\n  - [\n"),
    "a control character": ("poisson", "pois\x07son"),
}


def written(folder, content):
    (folder / "drift.yaml").write_bytes(content)
    return folder / "drift.yaml"


@pytest.mark.parametrize(
    "content",
    [*(FILE.replace(*mistake).encode() for mistake in MISTAKES.values()), f"# Köln\n{FILE}".encode("cp1252")],
    ids=[*MISTAKES, "saved as Windows-1252"],
)
def test_each_model_keeps_its_schedule_and_its_owner_but_cannot_run(tmp_path, content):
    path = written(tmp_path, content)
    found = salvage(path)
    with pytest.raises(InputError) as refused:
        load_config(path, "motor")
    assert [(each.model, each.schedule.frequency, each.problem) for each in found.outlines] == [
        ("motor", "monthly", str(refused.value)),
        ("home", "monthly", str(refused.value)),
    ]
    assert found.problem == str(refused.value)
    assert [(each.owner_email, each.email.smtp.connection) for each in found.contacts] == [
        ("motor@example.com", "office_mail"),
        ("home@example.com", "office_mail"),
    ]


def test_with_no_model_left_the_committee_is_still_known(tmp_path):
    found = salvage(written(tmp_path, FILE.replace("models:", "modles:").encode()))
    assert (found.outlines, [each.email.to for each in found.contacts]) == ([], [["committee@example.com"]])


@pytest.mark.parametrize("content", [b"", b"[" * 20, bytes(range(256)), b"a: b: c\n" * 100])
def test_a_file_beyond_repair_still_gives_its_problem(tmp_path, content):
    found = salvage(written(tmp_path, content))
    assert found.problem.startswith("drift.yaml") and found.outlines == []


def test_a_valid_file_has_no_problem_of_its_own(tmp_path):
    found = salvage(written(tmp_path, FILE.encode()))
    assert (found.problem, [each.reference for each in found.outlines]) == (None, ["2024Q1", "2024Q1"])


def test_a_models_problem_is_the_one_that_stops_its_run(tmp_path):
    described = (
        "    predicted_is: rate\n    columns: {actual: a, predicted: p}\n    development: [0.5, 1]\n    features:"
    )
    path = written(tmp_path, (FILE.replace("    features:", described) + "    family: tweedie\n").encode())
    with pytest.raises(InputError, match="has the development of motor") as refused:
        load_config(path, "home")
    assert [each.problem for each in salvage(path).outlines] == [None, str(refused.value)]


def test_a_mistake_in_one_setting_leaves_its_neighbours(tmp_path):
    text = FILE.replace("monthly", "{frequency: monthly, hour: 25, 2024-01-01: 3}") + "report: {logo: gone.png}\n"
    motor, _ = salvage(written(tmp_path, text.encode())).outlines
    assert (motor.schedule.frequency, motor.schedule.hour, motor.contacts.report.logo) == ("monthly", 6, None)
    assert (motor.contacts.owner_email, motor.contacts.email.smtp.output) == (
        "motor@example.com",
        str(tmp_path / "runs"),
    )
