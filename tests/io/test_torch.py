import subprocess
import sys

import numpy as np
import pytest

from adjointfem import *

torch = pytest.importorskip("torch")


def tensor(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def point():
    return tensor([0.3, -0.2, 0.5, 0.1]), tensor(1.7)


@pytest.mark.parametrize("output", ["number", "array", "function"])
def test_first_and_second_derivatives_in_both_modes(output, diffusion):
    torch.manual_seed(0)
    f = torch_function(diffusion(output))
    assert f(*point()).shape == {"number": (), "array": (2, 2), "function": (4,)}[output]
    assert torch.autograd.gradcheck(f, point(), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(f, point(), check_fwd_over_rev=True)


def test_two_forward_calls_and_other_uses_before_the_backward(misfit):
    f, a, b = torch_function(misfit), tensor([1.0, 2, 3]), tensor([-2.0, 0, 5])
    total = f(a) + 2 * f(b)
    misfit(np.full(3, 9.0))
    total.backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([4, 32, 108], [-64, 0, 1000])


def test_torch_func_and_functional(misfit):
    f, x = torch_function(misfit), torch.tensor([1.0, 2, 3], dtype=torch.float64)
    hessian = torch.diag(12 * x**2)
    func = torch.func
    for outer in (func.jacfwd, func.jacrev):
        torch.testing.assert_close(outer(func.jacrev(f))(x), hessian)
    torch.testing.assert_close(func.jacrev(func.jacfwd(f))(x), hessian)
    torch.testing.assert_close(func.jacfwd(func.jacfwd(f))(x), hessian)
    # The chain rule round f: the second derivative of (Σ x⁸)².
    twice = func.jacfwd(func.jacfwd(lambda y: f(y**2) ** 2))(x)
    torch.testing.assert_close(twice, func.hessian(lambda y: (y**8).sum() ** 2)(x))
    torch.testing.assert_close(torch.autograd.functional.hvp(f, x, x)[1], hessian @ x)
    rows = torch.stack([x, -x, 2 * x])
    torch.testing.assert_close(func.vmap(func.grad(f))(rows), 4 * rows**3)
    for third in (func.jacfwd, func.jacrev):
        with pytest.raises(UnsupportedError, match="third"):
            third(func.hessian(f))(x)


def test_a_vector_field_is_shaped_as_its_data(recording):
    m = Function(VectorFunctionSpace(UnitSquareMesh(1, 1), "DG", 0, dim=3))
    f = torch_function(ReducedFunctional(assemble(m[1] ** 2 * dx), Control(m)))
    x = tensor([[1.0, 2, 3], [4, 5, 6]])
    f(x).backward()
    np.testing.assert_allclose(x.grad, [[0, 2, 0], [0, 5, 0]])
    assert f(x.ravel()) == f(x)


def test_single_precision_is_kept_and_its_limits_are_told(misfit):
    f, x = torch_function(misfit), tensor([0.1, 0.2, 0.3], torch.float32)
    value = f(x)
    value.backward()
    assert value.dtype == x.grad.dtype == torch.float32
    assert value == (x.double() ** 4).sum().float()
    for size in (1e-12, 1e12):
        with pytest.warns(AdjointFEMWarning, match="does not fit float32"):
            f(torch.full((3,), size))


def test_changed_parameters_never_give_a_stale_derivative(misfit):
    f, x = torch_function(misfit), tensor([1.0, 2, 3])
    before = f(x)
    misfit.update_parameters(np.ones(3))
    with pytest.raises(TapeError, match="update_parameters"):
        before.backward()
    f(x).backward()
    assert x.grad.tolist() == [0, 4, 32]


def test_a_script_that_keeps_its_loss_exits_quietly():
    script = """
import torch
from adjointfem import *
continue_annotation()
m = Function(FunctionSpace(UnitIntervalMesh(1), "CG", 1))
f = torch_function(ReducedFunctional(assemble(m * m * dx), Control(m)))
loss = f(torch.ones(2, requires_grad=True))
loss.backward()
"""
    assert not subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True
    ).stderr


def test_bad_arguments(misfit):
    f = torch_function(misfit)
    for complaint, arguments in {
        "as many arguments": (torch.ones(3), torch.ones(3)),
        r"shape \(2, 3\)": (torch.ones(2, 3),),
        "real": (torch.ones(3, dtype=torch.complex64),),
        "not finite": (torch.full((3,), torch.nan),),
        "Expected a tensor": ("abc",),
    }.items():
        with pytest.raises(InputError, match=complaint):
            f(*arguments)
    with pytest.raises(InputError, match="ReducedFunctional"):
        torch_function(1.0)
