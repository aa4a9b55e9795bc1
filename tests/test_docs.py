import re

import pytest
from ruamel.yaml import YAML

from drift_tasks import Result
from drift_tasks.config.loading import load_config
from tests.support.needs import ROOT

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
GUIDE = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []


def test_the_python_examples_run():
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL):
        exec(example, names)
    assert names["result"].verdict == "RECALIBRATE"


def test_the_listed_keys_of_a_result_exist():
    schema = Result.model_json_schema(mode="serialization")
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())}
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "result.md").read_text(encoding="utf-8"), re.MULTILINE)
    listed = set(re.findall(r"\w+", " ".join(cells).replace("<name>", "")))
    assert "changes" in listed and listed <= keys


def test_the_guide_stays_short():
    assert len(GUIDE.split()) <= 6000


@pytest.mark.parametrize(
    "example", re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL), ids=lambda text: text.split()[0]
)
def test_the_guides_settings_are_accepted(example, tmp_path):
    """An excerpt is added to the first example: at the top level, or else under its first model."""
    yaml = YAML(typ="safe")
    project, excerpt = yaml.load(re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1]), yaml.load(example)
    is_top_level = excerpt.keys() & {"models", "prices", "email"}
    (project if is_top_level else project["models"]["car_frequency"]).update(excerpt)
    yaml.dump(project, tmp_path / "drift.yaml")
    assert list(load_config(tmp_path / "drift.yaml").models) == list(project["models"])
