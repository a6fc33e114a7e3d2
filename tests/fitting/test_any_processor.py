import os
import subprocess
import sys
from pathlib import Path


def test_the_engine_is_right_with_no_special_instructions(tmp_path):
    """Compiled for the plainest processor of this family: no AVX, and no fused multiply-add."""
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    tests = [Path(__file__).with_name(name) for name in ("test_kernels.py", "test_engine.py")]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *tests], env=os.environ | plain, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert any(tmp_path.rglob("*.nbc"))
