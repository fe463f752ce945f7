"""Tests of a functional's derivatives that users run."""

from adjointfem.tape.checks.report import DerivativeReport, check_derivatives
from adjointfem.tape.checks.taylor import taylor_test, taylor_to_dict
from adjointfem.tape.checks.transposes import dot_product_test

__all__ = [
    "DerivativeReport",
    "check_derivatives",
    "dot_product_test",
    "taylor_test",
    "taylor_to_dict",
]
