import pytest
import torch
from torch import nn
from torch._inductor import config as inductor_config

from autofly.engines.compilation import compile_blocks


class CompilationDetector(nn.Module):
    def forward(self, value):
        return value + (1 if torch.compiler.is_compiling() else 0)


@pytest.fixture(autouse=True)
def isolate_compiler_caches(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    torch.compiler.reset()


def test_blocks_run_uncompiled_without_a_c_compiler(caplog):
    block = CompilationDetector()
    with inductor_config.patch({"cpp.cxx": ("no-such-compiler",)}):
        compile_blocks([block], "cpu")
        assert block(torch.zeros(1)).item() == 0
    assert "needs a C compiler" in caplog.text


@pytest.mark.long
def test_blocks_are_compiled():
    block = CompilationDetector()
    compile_blocks([block], "cpu")
    assert block(torch.zeros(1)).item() == 1
