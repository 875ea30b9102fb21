"""A gateway and `nano`'s stages on Ray Serve, with a handle on each of their processes."""

import time
from contextlib import suppress

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from autofly.flow import STAGES
from autofly.processes import Child
from autofly_services import serve_config, stack
from support.commands import alive, fetch, free_port, until


class Services:
    def __init__(self, exits, folder, replicas=1):
        self._exits, self.replicas = exits, replicas
        self.ports = {name: free_port() for name in ("port", "replica_port", "http_port")}
        self.address = f"tcp://127.0.0.1:{self.ports['port']}"
        config = yaml.safe_load(serve_config.DEFAULT.read_text())
        config["applications"][0]["deployments"] = [{"name": name, "num_replicas": replicas} for name in STAGES]
        (file := folder / "serve.yaml").write_text(yaml.safe_dump(config))
        self.start_gateway()
        cluster = stack.cluster(f"tcp://127.0.0.1:{self.ports['replica_port']}", "nano", None, config=file)
        self._cluster = exits.enter_context(cluster)
        cluster.ready(stack.START_SECONDS)
        self.wait_until_whole()

    def start_gateway(self):
        child = self._exits.enter_context(Child("autofly_services.gateway.server:serve", **self.ports))
        child.ready(60)
        self.gateway = psutil.Process(child.process.pid)

    def titled(self, title):
        found = []
        for process in alive(psutil.Process(self._cluster.process.pid).children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                found += [process] * (title in " ".join(process.cmdline()))
        return found

    def of(self, stage):
        return self.titled(f"ServeReplica:autofly:{stage}")

    def busiest(self, stage):
        replicas = self.of(stage)
        for replica in replicas:
            replica.cpu_percent()
        time.sleep(0.4)
        return max(replicas, key=psutil.Process.cpu_percent)

    def get(self, page):
        return fetch(f"http://127.0.0.1:{self.ports['http_port']}/{page}")

    def series(self):
        status, text = self.get("metrics")
        families = text_string_to_metric_families(text if status == 200 else "")
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    def wait_until_whole(self, stages=STAGES):
        def whole(stage):
            return self.series().get(("autofly_replicas", stage)) == len(self.of(stage)) == self.replicas

        until(lambda: all(map(whole, stages)), 120)
