"""The quadrature error that is left in the richer model where a jump in the data cuts cells.

It falls so slowly with the degree that it takes a rule too dear for the whole mesh.
"""

from typing import Any

import numpy as np

from adjointfem.blocks.assemble import AssembleBlock
from adjointfem.blocks.solve import SolveBlock
from adjointfem.estimation.forms import SAMPLE_POINTS, with_jumps_alone
from adjointfem.estimation.indicators import Shares
from adjointfem.estimation.survey import form_of
from adjointfem.estimation.twin import Twin
from adjointfem.fem.form import Form
from adjointfem.fem.region import Region, cell_region
from adjointfem.kernels.structure import Structure
from adjointfem.kernels.template import acting, by_cell, template_of
from adjointfem.tape.block import Batches, State

_FINEST_DEGREES = {1: 100, 2: 100, 3: 30}
_NEGLIGIBLE = 1e-4


def remaining_error(twin: Twin, state: State, adjoints: Batches) -> Shares:
    """By cell, the weighted difference between the finest rule and the richer model's."""
    assert twin.improvement is not None
    block, at = twin.improvement.block, state.memo["improved"]
    form = form_of(block)
    if form is None or not (structure := with_jumps_alone(form.template.structure)).integrals:
        return
    if isinstance(block, SolveBlock):
        values = block.with_unknown(at.inputs, at.outputs[0])
        values += [*block.residual.literals, at.memo["multiplier"]]
    else:
        assert isinstance(block, AssembleBlock)
        values = [*at.inputs, *block.literals, adjoints[0]]

    def shares(structure: Structure, regions: tuple[Region, ...]) -> np.ndarray:
        return Form(by_cell(acting(template_of(structure))), form.domain, regions).assemble(values)

    def with_rule(**changes: Any) -> Structure:
        return structure._replace(
            integrals=tuple(i._replace(**changes) for i in structure.integrals)
        )

    own, dimension = shares(structure, form.regions), form.domain.topology.dimension
    doubts = np.abs(own - shares(with_rule(margin=structure.integrals[0].margin - 2), form.regions))
    degree = _FINEST_DEGREES[dimension]
    worst = np.argsort(-doubts, kind="stable")[
        : 4 * SAMPLE_POINTS // (degree // 2 + 1) ** dimension
    ]
    cut = np.sort(worst[doubts[worst] > _NEGLIGIBLE * doubts.max()]).astype(np.int32)
    regions = tuple(cell_region(cut[np.isin(cut, region.cells)]) for region in form.regions)
    result = shares(with_rule(degree=degree, margin=0), regions)
    result[cut] -= own[cut]
    yield result
