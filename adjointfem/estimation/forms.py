"""A recorded form on richer spaces, with finer quadrature and smaller mesh parameters."""

from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from adjointfem.fem.domain import Domain
from adjointfem.kernels.elements import Field
from adjointfem.kernels.structure import UNKNOWN, Integral, Structure

Node = tuple[Any, ...]

SAMPLE_POINTS = 1_000_000
"""A coarse mesh gets rules with up to this many points in all, to find small features of data."""

_POINTS_IN_A_CELL = 2000
_SMOOTH_MARGIN = 2
_LENGTHS = frozenset(
    {"CellDiameter", "Circumradius"}
    | {f"{end}{entity}EdgeLength" for end in ("Min", "Max") for entity in ("Cell", "Facet")}
)
_SWITCHES = frozenset({"EQ", "NE", "LT", "LE", "GT", "GE"})
_WAVES = frozenset({"Sin", "Cos"})
_FUNCTIONS = _WAVES | {
    *("Abs", "MinValue", "MaxValue", "Sqrt", "Exp", "Ln", "Erf", "Tan", "Inverse", "Sinh", "Cosh"),
    *("Tanh", "Asin", "Acos", "Atan", "Atan2", "BesselJ", "BesselY"),
}
_DERIVATIVES = frozenset({"Grad", "Div", "NablaGrad", "NablaDiv", "Curl"})


class Grade(IntEnum):
    """How hard an integrand is to integrate. A rough one may jump or peak inside a cell."""

    POLYNOMIAL = 0
    SMOOTH = 1
    ROUGH = 2


class _Traits(NamedTuple):
    on_position: bool = False
    on_fields: bool = False
    grade: Grade = Grade.POLYNOMIAL


def _operands(node: Node) -> tuple[int, ...]:
    return node[1:] if node[0][0].isupper() else ()


def grades(structure: Structure) -> list[Grade]:
    """The grade of each node."""
    traits: list[_Traits] = []
    for node in structure.nodes:
        name, operands = node[0], [traits[number] for number in _operands(node)]
        if not operands:
            varies = name == "slot" and any(field.degree for field in structure.slots[node[1]])
            traits.append(_Traits(node == ("geometry", "SpatialCoordinate"), varies))
            continue
        on_position, on_fields, grade = (max(column) for column in zip(*operands, strict=True))
        for operand in _nonlinear_operands(structure, node, operands):
            is_data = operand.on_position and not operand.on_fields and name not in _WAVES
            if operand.on_position or operand.on_fields:
                grade = max(grade, Grade.ROUGH if is_data or name in _SWITCHES else Grade.SMOOTH)
        traits.append(_Traits(on_position, on_fields, grade))
    return [item.grade for item in traits]


def _nonlinear_operands(structure: Structure, node: Node, operands: list[_Traits]) -> list[_Traits]:
    """Those in which the node is no polynomial."""
    if node[0] == "Division":
        return operands[1:]
    if node[0] == "Power":
        tag, exponent, *_ = structure.nodes[node[2]]
        return [] if tag == "number" and isinstance(exponent, int) and exponent >= 0 else operands
    return operands if node[0] in _FUNCTIONS or node[0] in _SWITCHES else []


def is_rough(structure: Structure) -> bool:
    return Grade.ROUGH in grades(structure)


def with_finer_rules(structure: Structure, domain: Domain, enrichment: int, uses: int) -> Structure:
    """Rules whose error is small beside that of the recorded ones, for a form with ``uses``."""
    if structure.integrals and structure.integrals[0].kind == "interpolation":
        return structure
    by_node, topology = grades(structure), domain.topology
    is_affine = topology.is_simplex and domain.data.degree == 1
    rough_margin = _rough_margin(topology.dimension, topology.num_cells * uses)
    fields = [
        field for element in (*structure.slots[1:], *structure.arguments) for field in element
    ]
    mass_degree = 2 * max([field.degree for field in fields], default=0)

    def finer(integral: Integral) -> Integral:
        grade = max(by_node[integral.root], Grade.POLYNOMIAL if is_affine else Grade.SMOOTH)
        margin = (0, _SMOOTH_MARGIN, rough_margin)[grade]
        if integral.degree is None:
            return integral._replace(margin=margin, scheme="default")
        # UFL's estimate is no guide here: it is what users override when it is far too high.
        degree = max(integral.degree, mass_degree)
        margin = max(margin, 2 * enrichment + _SMOOTH_MARGIN)
        return integral._replace(degree=degree, margin=margin, scheme="default")

    def terms(root: int) -> Iterator[int]:
        """Rough terms are set apart, so that the others keep their cheap rules."""
        pending = [root]
        while pending:
            number = pending.pop()
            if structure.nodes[number][0] == "Sum" and by_node[number] == Grade.ROUGH:
                pending += structure.nodes[number][1:]
            else:
                yield number

    split = [i._replace(root=root) for i in structure.integrals for root in terms(i.root)]
    return structure._replace(integrals=tuple(map(finer, split)))


def _rough_margin(dimension: int, cells: int) -> int:
    """One of a few values, so that the meshes of an adaptive run share their kernels."""
    for margin in (64, 32, 16):
        points = (margin // 2 + 1) ** dimension
        if points <= _POINTS_IN_A_CELL and points * cells <= SAMPLE_POINTS:
            return margin
    return 16 if dimension < 3 else 8


@cache
def with_jumps_alone(structure: Structure) -> Structure:
    """The form's cell integrals that may be discontinuous inside a cell."""
    jumps: list[bool] = []
    for node, grade in zip(structure.nodes, grades(structure), strict=True):
        is_switch = node[0] in _SWITCHES and grade == Grade.ROUGH
        jumps.append(is_switch or any(jumps[operand] for operand in _operands(node)))
    kept = [i for i in structure.integrals if i.kind == "cell" and jumps[i.root]]
    return structure._replace(integrals=tuple(kept))


def with_smaller_cells(
    structure: Structure, dimension: int, factor: float, stand_ins: Mapping[int, str]
) -> Structure:
    """The form with the mesh sizes in it scaled down, as if for cells ``factor`` times as wide.

    Richer elements need larger penalties and less stabilisation, and an inconsistent stabilisation
    must shrink for its error to show. ``stand_ins`` name the slots that hold such sizes. A cell's
    volume is a size only in a facet integral; elsewhere it may as well normalise a source.
    """
    on_facets = {integral.root for integral in structure.integrals if "facet" in integral.kind}
    for number in reversed(range(len(structure.nodes))):
        if number in on_facets:
            on_facets.update(_operands(structure.nodes[number]))

    def scaled(number: int, node: Node, position: int) -> list[Node]:
        name = node[1] if node[0] == "geometry" else node[0] == "slot" and stand_ins.get(node[1])
        power = _power_of_length(name, dimension)
        if not power or (name == "CellVolume" and number not in on_facets):
            return [node]
        return [node, ("number", factor**power), ("Product", position, position + 1)]

    return _rewritten(structure, scaled)


def with_sizes_from_field(structure: Structure, dimension: int, widths: Field) -> Structure:
    """The form with its mesh sizes, which UFL lacks on curved cells, taken from a last slot."""
    sizes = [n for n in structure.nodes if n[0] == "geometry" and _power_of_length(n[1], dimension)]
    if not sizes:
        return structure
    literals, slot = sum(node[0] == "literal" for node in structure.nodes), len(structure.slots)

    def replaced(number: int, node: Node, position: int) -> list[Node]:
        if node[0] == "literal":  # These count from the last slot.
            return [("slot", slot - literals + node[1])]
        if node not in sizes:
            return [node]
        power = _power_of_length(node[1], dimension)
        return [("slot", slot), ("number", power), ("Power", position, position + 1)]

    return _rewritten(structure, replaced)._replace(slots=(*structure.slots, (widths,)))


def _power_of_length(name: Any, dimension: int) -> int:
    return {"FacetArea": dimension - 1, "CellVolume": dimension}.get(name, int(name in _LENGTHS))


def _rewritten(structure: Structure, rule: Callable[[int, Node, int], list[Node]]) -> Structure:
    """``rule(number, node, position)`` gives the nodes from there on. The last is the result."""
    nodes: list[Node] = []
    moved: list[int] = []
    for number, node in enumerate(structure.nodes):
        operands = [moved[operand] for operand in _operands(node)]
        nodes += rule(number, (node[0], *operands) if operands else node, len(nodes))
        moved.append(len(nodes) - 1)
    integrals = tuple(i._replace(root=moved[i.root]) for i in structure.integrals)
    return structure._replace(nodes=tuple(nodes), integrals=integrals)


def is_finite_volume(residual: Structure) -> bool:
    """Whether a cellwise constant unknown is coupled by fluxes, with no derivative at all."""
    on_unknown: list[bool] = []
    for node in residual.nodes:
        is_own = node[0] in ("argument", "trial") or node == ("slot", UNKNOWN)
        on_unknown.append(is_own or any(on_unknown[operand] for operand in _operands(node)))
        if node[0] in _DERIVATIVES and on_unknown[-1]:
            return False
    has_fluxes = any(integral.kind == "interior_facet" for integral in residual.integrals)
    return has_fluxes and any(field.numbering == ("DG", 0) for field in residual.slots[UNKNOWN])
