import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from autofly.errors import InputError
from autofly_services import serve_config
from support.commands import AUTOFLY, ROOT, in_own_network, needs, running, until
from support.deployment import manifests, ray_service

pytestmark = needs("kubectl")
OVERLAYS = ["k8s/overlays/cpu", "k8s/overlays/gpu"]
# The Prometheus operator's own definition is not at hand, so the monitors' fields go unchecked.
POD_MONITORS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podmonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  names: {kind: PodMonitor, plural: podmonitors}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


def secrets_wanted(item):
    """Each Secret's name and key, anywhere in a manifest."""
    if isinstance(item, dict):
        if "secretName" in item:
            keys = ["auth_token"] if "mode" in item else [entry["key"] for entry in item.get("items", [])]
            yield from ((item["secretName"], key) for key in keys or ["hawk.public"])
        if "credentials" in item:
            yield item["credentials"]["name"], item["credentials"]["key"]
    for inner in item.values() if isinstance(item, dict) else item if isinstance(item, list) else []:
        yield from secrets_wanted(inner)


@needs("kube-apiserver", "etcd", "openssl")
@in_own_network
def test_a_real_api_server_accepts_the_guides_secrets_and_each_overlay(tmp_path, data):
    subprocess.run(["openssl", "genrsa", "-out", "accounts.key"], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "tokens.csv").write_text("secret,admin,1,system:masters")
    kubeconfig = {
        "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}}],
        "users": [{"name": "a", "user": {"token": "secret"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    path = f"{Path(AUTOFLY).parent}:{os.environ['PATH']}"
    here = {"cwd": tmp_path, "env": {"KUBECONFIG": "kubeconfig", "HOME": str(tmp_path), "PATH": path}, "text": True}

    def kubectl(*arguments, given=None):
        return subprocess.run(["kubectl", *arguments], input=given, capture_output=True, **here)

    def refusal(items):
        done = kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-f", "-", given=yaml.safe_dump_all(items))
        return done.stderr if done.returncode else None

    server = (
        "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --token-auth-file=tokens.csv "
        "--service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key "
        "--service-account-issuer=test --advertise-address=192.0.2.1 --service-cluster-ip-range=10.0.0.0/24"
    )
    with ExitStack() as stack:
        for command in ("etcd", server):
            process = stack.enter_context(running(*command.split(), cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        until(lambda: kubectl("get", "--raw", "/readyz").returncode == 0, 90)
        crds = POD_MONITORS + "---\n" + (data / "kuberay/ray.io_rayservices.yaml").read_text()
        assert kubectl("apply", "--server-side", "-f", "-", given=crds).returncode == 0
        until(lambda: kubectl("get", "rayservices,podmonitors").returncode == 0, 30)
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL)
        subprocess.run(
            ["bash", "-ec", next(block for block in blocks if "create namespace" in block)], check=True, **here
        )
        assert not kubectl("label", "namespace", "autofly", "pod-security.kubernetes.io/warn=restricted").returncode

        for folder in ("k8s", "deploy", "monitoring"):
            shutil.copytree(ROOT / folder, tmp_path / folder)
        edited = tmp_path / OVERLAYS[1] / "kustomization.yaml"
        edited.write_text(edited.read_text().replace("# - ../../components/volume", "- ../../components/volume"))
        for overlay in (*OVERLAYS, edited.parent):
            items = manifests(overlay)
            assert refusal(items) is None
            for name, key in set(secrets_wanted(items)):
                assert key in yaml.safe_load(kubectl("get", "-nautofly", "secret", name, "-oyaml").stdout)["data"]
        assert "claimName" in str(items)

        # The operator would make pods of these templates, and only then would the server look at them closely.
        (service,) = [item for item in items if item["kind"] == "RayService"]
        cluster = service["spec"]["rayClusterConfig"]
        for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
            metadata = {"name": "pod", "namespace": "autofly"}
            pod = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": metadata, "template": group["template"]}
            assert refusal([pod]) is None
        cluster["workerGroupSpecs"][0]["maxReplica"] = 3
        assert "maxReplica" in refusal([service])


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_each_overlay_holds_the_one_serve_config_and_the_pinned_ray(overlay):
    import ray

    service = ray_service(overlay)
    assert yaml.safe_load(service["serveConfigV2"]) == serve_config.load(serve_config.DEFAULT)
    assert service["rayClusterConfig"]["rayVersion"] == ray.__version__
    assert ("nvidia.com/gpu" in str(service)) == ("'value': 'cpu'" not in str(service)) == overlay.endswith("gpu")


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("max_replicas", "max_replica", "did you mean max_replicas"),
        ("  deployments:", "  deploymnts:", "did you mean deployments"),
        ("proxy_location", "proxy", "no setting 'proxy'"),
        ("vision, num_replicas", "vision, replicas", "no setting 'replicas'"),
        ("name: vision", "name: eyes", "no stage 'eyes'"),
        ("# args: {checkpoint", "args: {chekpoint", "did you mean checkpoint"),
        ("min_replicas: 1", "min_replicas: 9", "max_replicas"),
        ("scaling:policy", "scaling:polisy", "polisy"),
        ("applications:", "applications: [", "line"),
    ],
)
def test_a_mistake_in_the_serve_config_is_named(right, wrong, cause, tmp_path):
    (tmp_path / "serve.yaml").write_text(serve_config.DEFAULT.read_text().replace(right, wrong))
    with pytest.raises(InputError, match=cause):
        serve_config.load(tmp_path / "serve.yaml")
