import numpy as np
import pytest

from adjointfem import *

jax = pytest.importorskip("jax")
check_grads = pytest.importorskip("jax.test_util").check_grads
jnp = jax.numpy
jax.config.update("jax_enable_x64", True)
X = np.array([1.0, 2, 3])


@pytest.mark.parametrize("output", ["number", "array", "function"])
def test_first_and_second_derivatives_in_both_modes(output, diffusion):
    f, point = jax_function(diffusion(output)), (np.array([0.3, -0.2, 0.5, 0.1]), np.array(1.7))
    assert f(*point).shape == {"number": (), "array": (2, 2), "function": (4,)}[output]
    check_grads(jax.jit(f) if output == "array" else f, point, order=2)


@pytest.mark.parametrize("compiled", [False, True])
def test_two_forward_calls_before_the_backward(compiled, misfit):
    f = jax_function(misfit)
    f = jax.jit(f) if compiled else f
    (_, first), (_, second) = jax.vjp(f, X), jax.vjp(f, -2 * X)
    np.testing.assert_array_equal(first(1.0)[0], 4 * X**3)
    np.testing.assert_array_equal(second(1.0)[0], -32 * X**3)


def test_jit_vmap_and_scan(misfit):
    f, rows = jax_function(misfit), np.stack([X, X, -X, 2 * X])
    np.testing.assert_array_equal(jax.jit(jax.vmap(jax.grad(f), 1))(rows.T), 4 * rows**3)
    np.testing.assert_array_equal(jax.grad(lambda r: jax.lax.map(f, r).sum())(rows), 4 * rows**3)
    for outer in (jax.jacfwd, jax.jacrev):
        for inner in (jax.jacfwd, jax.jacrev):
            np.testing.assert_array_equal(outer(inner(f))(X), np.diag(12 * X**2))
    with pytest.raises(UnsupportedError, match="third"):
        jax.jacfwd(jax.hessian(f))(X)


def test_a_jacobian_takes_one_sweep(diffusion):
    rf = diffusion("function")
    k = np.array([0.3, -0.2, 0.5, 0.1])
    rf([k, 1.7])
    rf.statistics.reset()
    jacobian = jax.jacrev(jax_function(rf))(k, 1.7)
    assert rf.statistics.linear_solves == 1
    np.testing.assert_allclose(jacobian, rf.jacobian()[:, :4], atol=1e-14)


def test_single_precision(misfit):
    x = jnp.array([0.1, 0.2, 0.3], dtype=jnp.float32)
    value, gradient = jax.jit(jax.value_and_grad(jax_function(misfit)))(x)
    assert value.dtype == gradient.dtype == jnp.float32
    assert value == np.float32((np.asarray(x, dtype=float) ** 4).sum())


def test_errors_reach_the_caller(misfit):
    f = jax_function(misfit)
    with pytest.raises(InputError, match="shape"):
        f(np.ones(4))
    with pytest.raises(InputError, match="not finite"):
        f(np.nan * X)
    with pytest.raises(Exception, match="not finite"):
        jax.jit(f)(np.nan * X).block_until_ready()


def test_changed_parameters_never_give_a_stale_derivative(misfit):
    f = jax_function(misfit)
    _, pull_back = jax.vjp(f, X)
    misfit.update_parameters(np.ones(3))
    with pytest.raises(TapeError, match="update_parameters"):
        pull_back(1.0)
    np.testing.assert_array_equal(jax.grad(f)(X), 4 * (X - 1) ** 3)
