"""The dashboards' queries, and Prometheus's answers."""

import json
import math
from urllib.parse import urlencode

from support.commands import ROOT, fetch

DASHBOARDS = sorted((ROOT / "monitoring/grafana/dashboards").glob("*.json"))


def dashboard_queries():
    panels = [panel for file in DASHBOARDS for panel in json.loads(file.read_text())["panels"]]
    assert len(panels) > 10
    return [target["expr"].replace("$__rate_interval", "15s") for panel in panels for target in panel["targets"]]


def query(prometheus, text):
    """Each series's labels and value; nothing while any value is not a number yet."""
    status, answer = fetch(f"http://{prometheus}/api/v1/query?{urlencode({'query': text})}")
    assert status != 400, answer
    series = json.loads(answer)["data"]["result"] if status == 200 else []
    found = [(one["metric"], float(one["value"][1])) for one in series]
    return found if all(math.isfinite(value) for _, value in found) else []
