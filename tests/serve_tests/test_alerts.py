"""The alert rules in deploy/."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from serve_app.http.metrics import Counts, CountsCollector

RULES = Path(__file__).parents[2] / "deploy/alerts.yaml"


def test_the_rules_use_only_series_that_the_server_has():
    counts = Counts()
    for counter in counts.intents, counts.fallbacks, counts.logged:
        counter["any"] = 1
    served = generate_latest(CountsCollector({"standalone": counts})).decode()
    used = set(re.findall(r"(?<!:)ensemble_search_\w+", RULES.read_text()))
    assert len(used) > 6
    assert used <= set(re.findall(r"(?m)^ensemble_search_\w+", served))
    assert 'ensemble_search_familiarity_bucket{le="0.05"' in served


@pytest.mark.skipif(shutil.which("promtool") is None, reason="Prometheus's promtool is not installed")
def test_each_alert_fires_for_a_bot_that_drifts_and_none_for_a_steady_one():
    tested = subprocess.run(
        ["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml")], text=True, capture_output=True
    )
    assert tested.returncode == 0, tested.stdout + tested.stderr
