"""How the cost of a scalar tape grows. Ten times the operations may cost 15 times as much."""

import argparse
import gc
import time

from adjointfem import AdjFloat, Control, ReducedFunctional, Tape

LIMIT = 15


def run(operations):
    """The seconds that each stage takes."""
    gc.collect()
    marks = {"start": time.perf_counter()}
    with Tape() as tape:
        y = x = AdjFloat(0.5)
        for _ in range(operations // 2):
            y = y * x + 0.25
    marks["record"] = time.perf_counter()
    rf = ReducedFunctional(y, Control(x), tape=tape)
    marks["build"] = time.perf_counter()
    for name, call in {"value": rf, "gradient": rf.derivative, "Hessian": rf.hessian}.items():
        call(0.25)
        marks[name] = time.perf_counter()
    times = list(marks.values())
    stages = {name: times[i + 1] - times[i] for i, name in enumerate(list(marks)[1:])}
    return stages | {"all": times[-1] - times[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=10_000, help="of the smaller tape")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    sizes = (options.operations, 10 * options.operations)
    runs = [[run(size) for _ in range(options.repeats)] for size in sizes]
    print(f"{'µs an operation':16s}{sizes[0]:>10,}{sizes[1]:>10,}  cost ratio")
    for stage in runs[0][0]:
        small, large = (min(times[stage] for times in repeats) for repeats in runs)
        each = f"{1e6 * small / sizes[0]:10.2f}{1e6 * large / sizes[1]:10.2f}"
        print(f"{stage:16s}{each}{large / small:12.1f}")
    if large / small > LIMIT:
        raise SystemExit(f"The larger tape costs more than {LIMIT} times the smaller one.")


if __name__ == "__main__":
    main()
