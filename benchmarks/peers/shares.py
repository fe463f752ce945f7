"""Where a value and a gradient spend their time: in kernels, in solves, or elsewhere."""

import time
from collections import Counter

from more_workloads import MORE_WORKLOADS
from workloads import WORKLOADS

import adjointfem
from adjointfem.fem import form
from adjointfem.linalg import LinearSystem, SystemFamily

seconds = Counter()


def meter(owner, name, label):
    function = getattr(owner, name)

    def timed(*args, **kwargs):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        seconds[label] += time.perf_counter() - start
        return result

    setattr(owner, name, timed)


def main():
    meter(form, "_call", "kernels")
    meter(LinearSystem, "solve", "solves")
    meter(SystemFamily, "_restrict", "solves")
    print(f"{'':18}{'kernels':>9}{'solves':>9}{'other':>9}")
    for name, workload in (WORKLOADS | MORE_WORKLOADS).items():
        with adjointfem.Tape():
            J, control, direction = workload(adjointfem, {})
            rf = adjointfem.ReducedFunctional(J, control)
        for distance in (0.1, 0.2, 0.3):
            point = control.control.dat.data_ro + distance * direction.dat.data_ro
            seconds.clear()
            start = time.perf_counter()
            rf(point), rf.derivative()
            total = time.perf_counter() - start
        shares = seconds["kernels"] / total, seconds["solves"] / total
        print(f"{name:18}", *(f"{share:8.0%}" for share in (*shares, 1 - sum(shares))))


if __name__ == "__main__":
    main()
