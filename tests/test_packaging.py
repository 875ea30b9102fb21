import subprocess
import sys
import zipfile

from autofly.checkpoint import PRESETS
from support.commands import ROOT


def test_the_wheel_holds_the_weights_and_the_base_install_is_light(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        metadata = wheel.read(next(name for name in names if name.endswith("METADATA"))).decode()
    assert {f"autofly/presets/{path.parent.name}/{path.name}" for path in PRESETS.glob("*/*")} <= names
    assert sum(path.stat().st_size for path in PRESETS.glob("*/*")) < 40e6
    assert "autofly_services/cli/__init__.py" in names
    base = [line for line in metadata.splitlines() if line.startswith("Requires-Dist") and "extra ==" not in line]
    assert any("pyzmq" in line for line in base)
    assert not any(heavy in line for line in base for heavy in ("ray", "torch", "onnx", "numba"))
