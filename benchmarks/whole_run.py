"""Each notebook from nothing, at both presets."""

import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import table


def main():
    columns = []
    for preset in ("quick", "full"):
        with tempfile.TemporaryDirectory() as folder:
            command = [
                Path(sys.executable).with_name("heston-vae"),
                "reproduce",
                "--preset",
                preset,
                "--outputs",
                folder,
            ]
            times = {
                name: float(took)
                for name, took in re.findall(
                    r"(\d\d_\w+) +([\d.]+) s", subprocess.check_output(command, text=True)
                )
            }
        columns.append(times | {"All": sum(times.values())})
    table(
        ("Notebook", "quick", "full"),
        ((name, *(f"{c[name]:.0f} s" for c in columns)) for name in columns[0]),
    )
    print(
        f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GB.\n"
    )
