import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_both_packages(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packed == {
        os.path.relpath(path, package.parent).replace(os.sep, "/")
        for package in (ROOT / "wheeler", ROOT / "vendor" / "wheeler_funsearch")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
