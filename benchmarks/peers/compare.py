"""Time adjointfem beside its peers on one core, and check that all get the same numbers.

    python compare.py [WORKLOAD ...] [n=64 steps=20] [--more] [--large]

--more takes the problems of more_workloads.py, and --large takes them at ten times the size. The
peers that install_peers.sh has installed take part, and each ratio is the faster one's figure over
adjointfem's. Run it twice: the first run compiles.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from more_workloads import LARGE, MORE_WORKLOADS
from workloads import WORKLOADS

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/adjointfem-peers"))
COMMANDS = {
    "firedrake": [
        "micromamba",
        "run",
        "-p",
        PEERS / "firedrake",
        "python",
        "measure.py",
        "firedrake",
    ],
    "dolfinx": ["micromamba", "run", "-p", PEERS / "dolfinx", "python", "peer_dolfinx.py"],
    "adjointfem": [sys.executable, "measure.py", "adjointfem"],
}
FIGURES = ["record", "value+gradient", "hessian", "peak_mb"]


def run(command):
    core = {min(os.sched_getaffinity(0))}
    threads = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")}
    output = subprocess.check_output(
        command,
        text=True,
        cwd=Path(__file__).parent,
        env=os.environ | threads,
        preexec_fn=lambda: os.sched_setaffinity(0, core),
    )
    row = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    return row | {"value+gradient": row["value"] + row["gradient"]}


def show(name, label, row):
    cells = (f"{row[k]:15.3f}" if k in row else f"{'-':>15}" for k in FIGURES)
    print(f"{name:17}{label:11}", *cells, flush=True)


def compare(name, rows):
    """Print one workload's rows and return adjointfem's ratios."""
    first = next(iter(rows.values()))
    for library, row in rows.items():
        show(name, library, row)
        for key in {"J", "dJ", "d2J"} & row.keys() & first.keys():
            if abs(row[key] / first[key] - 1) > 1e-6:
                sys.exit(f"{name}: {library} has {key} = {row[key]}, not {first[key]}")
    ours = rows.pop("adjointfem")
    if not rows:
        return {}
    ratios = {k: min(row[k] for row in rows.values()) / ours[k] for k in FIGURES if k in first}
    show(name, "ratio", ratios)
    return ratios


def rows_of(name):
    sizes = [word for word in sys.argv if "=" in word]
    if "--large" in sys.argv:
        sizes.append(f"n={LARGE[MORE_WORKLOADS[name]]}")
    peers = ["firedrake", "dolfinx"] if name in WORKLOADS else ["firedrake"]
    libraries = [*(peer for peer in peers if (PEERS / peer).is_dir()), "adjointfem"]
    return {library: run([*COMMANDS[library], name, *sizes]) for library in libraries}


def main():
    chosen = [word for word in sys.argv if word in WORKLOADS | MORE_WORKLOADS]
    default = MORE_WORKLOADS if {"--more", "--large"} & set(sys.argv) else WORKLOADS
    print(" " * 28, *(f"{k:>15}" for k in FIGURES))
    ratios = [compare(name, rows_of(name)) for name in chosen or default]
    columns = {k: [row[k] for row in ratios if k in row] for k in FIGURES}
    show("geometric mean", "ratio", {k: geometric_mean(v) for k, v in columns.items() if v})


if __name__ == "__main__":
    main()
