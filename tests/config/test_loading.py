import pytest

from drift_tasks.config.loading import load_config, model_names
from drift_tasks.errors import InputError

CONFIG = """\
models:
  motor:
    family: poisson
    reference: 2024Q4
    source:
      url: sqlite:///book.db
      query: extract.sql
    columns: {actual: claims, predicted: predicted_freq}
    predicted_is: rate
    development: mature
"""
EMAIL = "email: {from: a@example.com, to: [b@example.com], smtp: {host: 127.0.0.1, %s}}\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "drift.yaml"


def refusal(path, text):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError) as caught:
        load_config(path)
    return str(caught.value)


def test_paths_are_relative_to_the_file_and_not_to_the_working_folder(path):
    path.write_text(CONFIG)
    config = load_config(path)
    assert config.output == str(path.parent / "runs")
    assert config.models["motor"].source.query == path.parent / "extract.sql"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(path, encoding):
    path.write_text(CONFIG + "    title: Dégâts\n", encoding=encoding, newline="\r\n")
    assert load_config(path).models["motor"].title == "Dégâts"


def test_another_encoding_is_refused_and_not_misread(path):
    path.write_text(CONFIG + "    title: Dégâts\n", encoding="cp1252")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load_config(path)


def test_names_that_yaml_could_take_for_something_else(path):
    path.write_text(CONFIG.replace("2024Q4", "2024").replace("motor", "2025") + "    features: {no: categorical}\n")
    model = load_config(path, "2025").models["2025"]
    assert (model.reference, list(model.features)) == ("2024", ["no"])


def test_models_can_share_settings_through_an_anchor(path):
    path.write_text(CONFIG.replace("motor:", "motor: &shared") + "  cost:\n    <<: *shared\n    family: gamma\n")
    assert [model.family for model in load_config(path).models.values()] == ["poisson", "gamma"]


def test_one_model_loads_although_another_is_broken(path):
    path.write_text(CONFIG + "  home: {family: nonsense}\n")
    assert model_names(path) == load_config(path, "motor").all_models == ["motor", "home"]
    with pytest.raises(InputError, match=r"models\.home\.family"):
        load_config(path, "home")
    with pytest.raises(InputError, match=r"no model 'van'\. Its models are: motor, home"):
        load_config(path, "van")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIG.replace("family", "familly"), "models.motor.familly: unknown key. Did you mean family?"),
        (CONFIG.replace("family", "Family"), "models.motor.Family: unknown key. Did you mean family?"),
        (CONFIG + "    thresholds: {alfa: 0.1}\n", "thresholds.alfa: unknown key. Did you mean alpha?"),
        (CONFIG + "    output: runs\n", "models.motor.output: unknown key here. It belongs in another section"),
        (CONFIG + "    family: gamma\n", "line 11: a key is given twice"),
        (CONFIG + CONFIG.removeprefix("models:\n"), "line 11: a key is given twice"),
        (CONFIG.replace("    family", "\tfamily"), "line 3: indent with spaces"),
        (CONFIG.replace("    predicted_is: rate\n", ""), "needs predicted_is: rate, or total"),
        (CONFIG.replace("    development: mature\n", ""), "needs development: mature, or a pattern"),
        (CONFIG.replace("2024Q4", "last_quarter"), "Or write previous_period or same_period_last_year"),
        (CONFIG + "    features:\n", "models.motor.features: this key is empty"),
        (CONFIG + "    features: [age]\n", "models.motor.features: write this as `key: value` pairs"),
        (CONFIG + "    features: {'cc[1]': number}\n", "features.cc[1].type: Input should be 'numeric' or"),
        (CONFIG + "    version: 1.10\n", "version: put this in quotes"),
        (CONFIG + "    trained_until: 01/02/2024\n", "trained_until: write a day as year-month-day"),
        (CONFIG + "    trained_until: 2024-02-30\n", "impossible date"),
        (CONFIG + "    thresholds: {level_error: 5%}\n", "level_error: write a plain number"),
        (CONFIG + "    title: !!python/name:os.getcwd\n", "not valid YAML at line 11"),
        (CONFIG + (EMAIL % "port: 25").replace("[b@example.com]", "b@example.com"), "email.to: write a list"),
        ("", "holds no settings"),
        ("output: runs\n", "needs a `models:` section"),
    ],
)
def test_a_mistake_is_named_with_its_place(path, text, message):
    assert message in refusal(path, text)


def test_a_key_with_two_forms_gets_one_complaint(path):
    lines = refusal(path, CONFIG.replace("mature", "{patern: [1]}")).splitlines()
    assert lines[1:] == ["  models.motor.development.patern: unknown key. Did you mean pattern?"]


@pytest.mark.parametrize(
    "text",
    [
        CONFIG + EMAIL % "password: abc,hunter2",
        CONFIG + EMAIL % "password: [hunter2]",
        CONFIG + EMAIL % "pasword: hunter2",
        CONFIG + EMAIL % "password: !!int hunter2",
        CONFIG + EMAIL % "password: 'hunter2",
        CONFIG + EMAIL % "password: hunter2, password: hunter2",
        CONFIG.replace("url: sqlite:///book.db", "postgresql://me:hunter2@db/dwh: x"),
    ],
)
def test_a_mistake_beside_a_password_does_not_show_it(path, text):
    assert "hunter2" not in refusal(path, text)


def test_a_missing_file_points_to_init(path):
    with pytest.raises(InputError, match="drift init"):
        load_config(path)
