"""The deployment files, as their own tools read them."""

import json
import os
import re
import subprocess

import yaml

from autofly import checkpoint
from support.commands import ROOT


def compose(**settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AUTOFLY_")} | settings
    command = ["docker-compose", "--env-file", os.devnull, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))["services"]


def manifests(overlay):
    return list(yaml.safe_load_all(subprocess.check_output(["kubectl", "kustomize", overlay], cwd=ROOT)))


def ray_service(overlay):
    (service,) = [item["spec"] for item in manifests(overlay) if item["kind"] == "RayService"]
    return service


def image_environment():
    dockerfile = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
    return dict(pair.split("=") for pair in re.search(r"^ENV (.*)", dockerfile, re.MULTILINE)[1].split())


def another_checkpoint(folder):
    """`nano`'s weights under another hash."""
    nano = checkpoint.Checkpoint.open("nano")
    with checkpoint.writing(folder, nano.config) as partial:
        for name, content in (
            {name: nano.read(name) for name in nano.manifest.files} | {"notes.txt": b"another"}
        ).items():
            (partial / name).write_bytes(content)
    return checkpoint.Checkpoint.open(folder)
