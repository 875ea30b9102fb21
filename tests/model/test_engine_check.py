"""The check of `small`'s pulled backbones, and the fallback to fp32."""

import numpy as np
import pytest

from autofly import loading, pulled, reference
from autofly.checkpoint import DEPTH_ANYTHING, Checkpoint
from autofly.engines import Runtime
from autofly.errors import EngineMismatchError

SMALL = Checkpoint.open("small")


def corrupt_int8_engine(monkeypatch, corrupted_part, corrupt):
    start_engine = Runtime.start

    def start_corrupted_engine(runtime, checkpoint, part):
        engine = start_engine(runtime, checkpoint, part)
        if (part, runtime.name(checkpoint)) != (corrupted_part, "onnx-int8"):
            return engine
        return lambda **inputs: [corrupt(output) for output in engine(**inputs)]

    monkeypatch.setattr(Runtime, "start", start_corrupted_engine)


def test_default_int8_engine_passes(caplog):
    loading.load(SMALL)
    assert "fp32" not in caplog.text


@pytest.mark.parametrize(("stage", "part"), [("depth", pulled.DEPTH_FEATURES), ("vision", pulled.PICTURES)])
def test_inaccurate_default_engine_falls_back_and_requested_one_raises(monkeypatch, caplog, stage, part):
    corrupt_int8_engine(monkeypatch, part, lambda features: np.roll(features, 1, axis=int(stage == "vision")))
    with pytest.raises(EngineMismatchError, match=f"onnx-int8.*`{stage}`"):
        loading.load(SMALL, Runtime(engine="onnx-int8"), [stage])
    loaded, expected = loading.load(SMALL, names=[stage]), reference.read(SMALL)
    assert f"Running {stage} in fp32" in caplog.text
    np.testing.assert_allclose(reference.run_stages(loaded, SMALL.config, expected)[stage], expected[stage], atol=0.005)


def test_stage_that_runs_alone_is_checked_through_to_the_actions(monkeypatch):
    monkeypatch.setattr(reference, "PULLED_OUTPUT_TOLERANCES", {"depth": np.inf})
    monkeypatch.setattr(reference, "OUTPUT_TOLERANCE", np.inf)
    corrupt_int8_engine(monkeypatch, "depth", np.fliplr)
    with pytest.raises(EngineMismatchError, match="`actions`"):
        loading.load(SMALL, Runtime(engine="onnx-int8"), ["depth"])


def test_no_probe_calibrates_int8():
    calibration = reference.read_frames(reference.CALIBRATION_FRAMES, SMALL.config).astype(int)
    for path in (reference.PROBES, reference.PHOTO_PROBES):
        for probe in reference.read_frames(path, SMALL.config):
            assert abs(calibration - probe).mean((1, 2, 3)).min() > 15


def test_depth_anything_is_validated_and_sized_for_the_device():
    checkpoint = Checkpoint.open("small", DEPTH_ANYTHING)
    assert checkpoint.card().real_depth
    assert checkpoint.card().checkpoint != SMALL.card().checkpoint
    generators = [checkpoint.adapt_to_device(device).generator for device in ("cpu", "gpu")]
    assert [generator.config.grounding.depth_side for generator in generators] == [196, 518]
    assert pulled.parts(generators[0].config)[0] == pulled.DEPTH
