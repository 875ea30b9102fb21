import json
import subprocess

import yaml

from autofly import wire
from autofly_services.gateway.metrics import Metrics
from support.commands import ROOT, needs
from support.monitoring import DASHBOARDS


@needs("promtool")
def test_each_alert_fires_when_it_should_and_not_before():
    subprocess.run(["promtool", "test", "rules", ROOT / "monitoring/alerts.test.yml"], check=True)
    rules, tests = (
        yaml.safe_load((ROOT / "monitoring" / name).read_text()) for name in ("alerts.yml", "alerts.test.yml")
    )
    fired = {case["alertname"] for test in tests["tests"] for case in test["alert_rule_test"] if "exp_alerts" in case}
    assert fired == {rule["alert"] for rule in rules["groups"][0]["rules"]}


def test_no_two_panels_overlap():
    for file in DASHBOARDS:
        places = [panel["gridPos"] for panel in json.loads(file.read_text())["panels"]]
        cells = [(p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"])]
        assert len(cells) == len(set(cells))
        assert max(cells)[0] == 23


def test_a_drone_cannot_add_a_series():
    metrics = Metrics()

    def values():
        return {(s.name, *s.labels.values()): s.value for family in metrics.registry.collect() for s in family.samples}

    before, counts = values(), {"brake": 2, "arrived": 1, "made up": 5}
    metrics.count(wire.Telemetry(client="a", name="b", mode="c", ages=[0.1], interventions=counts, outcomes=counts))
    after = values()
    assert after.keys() == before.keys()
    assert (after["autofly_interventions_total", "brake"], after["autofly_missions_total", "arrived"]) == (2, 1)
