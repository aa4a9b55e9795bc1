"""A frequency model's own pages say when its `mean_claim_cost` disagrees with its price."""

import json
from pathlib import Path

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.steps import mail, site
from drift_tasks.steps.planning import plan
from tests.steps.helpers import run_period
from tests.steps.test_prices import price_project


@pytest.mark.slow
@pytest.mark.parametrize(("multiple", "is_told"), [(1, False), (1.5, True)])
def test_the_report_the_mail_and_the_model_s_page_say_that_the_costs_disagree(tmp_path, server, multiple, is_told):
    email = {"from": "a@example.com", "to": ["b@example.com"], "smtp": server.settings}
    path, book = price_project(tmp_path, 1, 1, email=email)
    settings = json.loads(path.read_text())
    settings["models"]["claims"]["mean_claim_cost"] = multiple * (book.rate @ book["size"]) / book.rate.sum()
    path.write_text(json.dumps(settings))
    run, _ = (run_period(path, "2024Q2", name) for name in ("claims", "size"))

    config = load_config(path, "claims")
    mail.mail(config, plan(config, "claims", "2024Q2").model_copy(update={"id": Path(run.folder).name}))
    body = server.received[0].message.get_body(("html",)).get_content()
    for text in (body, Path(run.report).read_text(), site.model_file(config, "claims").read_text()):
        assert ("mean_claim_cost is not what its price expects" in text) == is_told
