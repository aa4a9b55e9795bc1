import pytest

from tests.airflow.isolated import last_json, run_python
from tests.steps.helpers import run_period
from tests.steps.test_prices import SHAPES, price_project


@pytest.mark.slow
def test_the_approver_of_a_total_is_not_asked_for_the_factor_that_its_parts_already_carry(tmp_path):
    path, _ = price_project(tmp_path, 1.12, 1.15)
    folders = {name: run_period(path, "2024Q2", name).folder for name in SHAPES}
    source = f"""
        import json
        from pathlib import Path

        from drift_tasks.airflow.approval import evidence_shown
        from drift_tasks.config.loading import load_config
        from drift_tasks.steps.planning import plan

        shown = {{}}
        for name, folder in {folders!r}.items():
            config = load_config({str(path)!r}, name)
            run = plan(config, name, "2024Q2").model_copy(update={{"id": Path(folder).name}})
            shown[name] = evidence_shown(config, run)
        print(json.dumps(shown))
    """
    shown = last_json(run_python(source, tmp_path / "airflow"))
    assert "multiply every prediction" in shown["claims"].lower()
    assert "multiply" not in shown["cost"].lower()
    assert "Apply no factor to this model" in shown["cost"]
