"""What each rank runs for test_ensemble.py. It writes the outcome of each check as JSON."""

import json
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

from adjointfem import *

comm = MPI.COMM_WORLD
rank = comm.rank


def experiment(number, *, cells=6, length=1.0):
    """Recover a conductivity and the size of the load from one of several loads' responses."""
    with Tape():
        mesh = IntervalMesh(cells, length)
        V, (x,) = FunctionSpace(mesh, "CG", 1), SpatialCoordinate(mesh)
        k, size, u, v = Function(V), Constant(1.0), Function(V), TestFunction(V)
        F = (exp(k) * inner(grad(u), grad(v)) - size * cos(Constant(number) * x) * v) * dx
        solve(F == 0, u, bcs=DirichletBC(V, 0, "on_boundary"))
        J = assemble(((u - 0.2 * x * (1 - x)) ** 2 + 1e-3 * k**2) * dx)
        return ReducedFunctional(J, [Control(k), Control(size)])


def of_array(formula, start=(1.0, 2.0)):
    with Tape():
        m = AdjArray(np.array(start))
        return ReducedFunctional(formula(m), Control(m))


def flat(items):
    return np.hstack([i.dat.data_ro if hasattr(i, "dat") else float(i) for i in items])


def assert_same_bits(values):
    assert len(set(comm.allgather(np.asarray(values).tobytes()))) == 1


def check_sums_of_unequal_shares():
    ensemble = EnsembleReducedFunctional([experiment(i) for i in ([0], [1, 2])[rank]], comm)
    m, h = [np.linspace(-0.5, 0.5, 7), 1.3], [np.cos(np.arange(7)), 0.4]

    def results(rf):
        parts = [[rf(m)], rf.derivative(), [rf.tlm(h)], rf.hessian(h)]
        return np.hstack([*map(flat, parts), flat(rf.derivative(apply_riesz=True))])

    found = results(ensemble)
    assert_same_bits(found)
    expected = sum(results(experiment(i)) for i in range(3))
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-16)
    assert check_derivatives(ensemble)


def check_array_outputs():
    ensemble = EnsembleReducedFunctional(of_array(lambda m: m ** (2 + rank)))
    np.testing.assert_array_equal(ensemble([2.0, 3.0]).value, [12, 36])
    np.testing.assert_array_equal(ensemble.jacobian(), [[16, 0], [0, 33]])


def check_minimize_takes_one_path():
    for method in ("L-BFGS-B", "Newton-CG"):
        found = flat(minimize(EnsembleReducedFunctional(experiment(rank), comm), method=method))
        assert_same_bits(found)
        alone = EnsembleReducedFunctional([experiment(0), experiment(1)], MPI.COMM_SELF)
        np.testing.assert_allclose(found, flat(minimize(alone, method=method)), atol=1e-5)


def check_a_failure_on_one_rank_is_a_rejected_step_on_all():
    refused = []

    def guard(value, m):
        # The call below fails, and so does the optimiser's first step.
        if rank == 1 and m.value[0] != 1 and len(refused) < 2:
            refused.append(m)
            raise ConvergenceError("Newton stalled at é")

    local = of_array(lambda m: np.sum((m - np.array([0.9, 2.0])) ** 2))
    local.eval_cb_post = guard
    ensemble = EnsembleReducedFunctional(local, comm)
    with pytest.raises(ConvergenceError, match="Newton stalled at é") as caught:
        ensemble([0.0, 0.0])
    assert "rank 1" in caught.value.__notes__[-1]
    np.testing.assert_allclose(np.asarray(ensemble.derivative()), [0.4, 0])
    np.testing.assert_allclose(minimize(ensemble).value, [0.9, 2], atol=1e-6)
    assert comm.allreduce(len(refused)) == 2


def check_errors_keep_their_type():
    class Local(KeyError):
        pass

    for error, kind in [
        (ZeroDivisionError("oops"), ZeroDivisionError),
        (FileNotFoundError(2, "oops"), FileNotFoundError),
        (Local("oops"), KeyError),
        (UnicodeDecodeError("utf-8", b"x", 0, 1, "oops"), UnicodeError),
        (KeyboardInterrupt("oops"), KeyboardInterrupt),
    ]:

        def fail(*arguments, error=error):
            if rank == 0:
                raise error

        local = of_array(np.sum)
        local.derivative_cb_post = fail
        with pytest.raises(kind, match="oops"):
            EnsembleReducedFunctional(local, comm).derivative()


def check_mismatches():
    for complaint, local in {
        "must all be alike": experiment(0, cells=6 + rank),
        "meshes or Riesz maps": experiment(0, length=1 + rank),
        "their start": of_array(np.sum, (1.0, rank)),
        "an output": of_array(np.sum if rank else np.sin),
        "no functional": [of_array(np.sum)][:rank],
        "not a float": of_array(np.sum) if rank else 1.0,
    }.items():
        with pytest.raises(InputError, match=complaint):
            EnsembleReducedFunctional(local, comm)
    ensemble = EnsembleReducedFunctional(of_array(np.sum), comm)
    for complaint, call in {
        "differ in the point": lambda: ensemble([1.0, rank]),
        "not finite": lambda: ensemble([1.0, np.nan if rank else 1.0]),
        "Expected an array": lambda: ensemble([1.0, 2.0, 3.0][rank:]),
        "same calls": lambda: ensemble.derivative() if rank else ensemble([0.0, 0.0]),
        "with shapes": lambda: ensemble.tlm_batch([[1.0, 1.0]] * (1 + rank)),
    }.items():
        with pytest.raises(AdjointFEMError, match=complaint):
            call()
    assert float(ensemble([1.0, 2.0])) == 6


if __name__ == "__main__":
    outcomes = {}
    for name, check in list(globals().items()):
        if name.startswith("check_") and check.__module__ == __name__:
            try:
                outcomes[name] = check()
            except BaseException:
                outcomes[name] = traceback.format_exc()
    Path(sys.argv[1], f"{rank}.json").write_text(json.dumps(outcomes))
