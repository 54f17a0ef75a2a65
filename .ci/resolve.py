"""Checks that every way to install has a solution on every platform, from published metadata.

Nothing is installed, so a local build of some package cannot hide a conflict.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PYTHONS = [line.split()[-1] for line in PROJECT["classifiers"] if "Python :: 3." in line]
PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
]
PACKAGES = [["pyproject.toml"]]
PACKAGES += [["pyproject.toml", f"--extra={name}"] for name in PROJECT["optional-dependencies"]]
INSTALLS = [*(["requirements.txt", *package] for package in PACKAGES), *PACKAGES]
COLAB = "ipykernel==6.17.*\njupyter-client==7.4.*\nipywidgets==7.7.*\npandas==2.2.*\ntorch==2.11.*"


def failure(cache: str, install: list[str], python: str, platform: str, kept: str = "") -> str:
    """uv's reason, or "" if there is a solution in wheels alone that leaves `kept` as it is."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", f"--cache-dir={cache}"]
    command += [
        f"--python-version={python}",
        f"--python-platform={platform}",
        "--only-binary=:all:",
    ]
    settings = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0", "UV_SYSTEM_CERTS": "1"}
    # What this run has fetched already settles most cases, without asking the index again.
    for source in (["--offline"], []):
        run = subprocess.run(
            [*command, *source, *install, "-"],
            input=kept,
            cwd=ROOT,
            env=settings,
            capture_output=True,
            text=True,
        )
        if not run.returncode:
            return ""
    return f"{python} {platform} {' '.join(install)}\n{run.stderr}"


if __name__ == "__main__":
    cases = [*product(INSTALLS, PYTHONS, PLATFORMS), (PACKAGES[0], "3.12", PLATFORMS[0], COLAB)]
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(8) as pool:
        failures = list(filter(None, pool.map(lambda case: failure(cache, *case), cases)))
    print(*failures, f"{len(cases) - len(failures)} of {len(cases)} installs resolve", sep="\n")
    sys.exit(bool(failures))
