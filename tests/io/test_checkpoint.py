import json
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from fem_support import CELLS, shuffled_mesh
from mesh.samples import curved, unit_mesh

from adjointfem import *

STORED = Path(__file__).parents[1] / "data" / "checkpoint_v1.h5"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "état 1.h5"


def noise(space, name="u"):
    return Function(space, np.random.default_rng(0).normal(size=space.dim()), name=name)


def bits(function):
    return function.dat.data_ro.ravel().tobytes()


def save(path, *functions):
    with CheckpointFile(path, "w") as file:
        for function in functions:
            file.save_function(function)


def load(path, name="u"):
    with CheckpointFile(path, "r") as file:
        return file.load_function(file.load_mesh(), name)


def assert_same_mesh(first, second):
    a, b = first.data, second.data
    assert (a.degree, a.periodic, first.name) == (b.degree, b.periodic, second.name)
    np.testing.assert_array_equal(a.topology.cells, b.topology.cells)
    for name in ("points", "cell_nodes", "input_vertex_indices", "input_cell_indices"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))
    for own, other in ((a.facet_tags, b.facet_tags), (a.cell_tags, b.cell_tags)):
        assert own.names == other.names
        np.testing.assert_equal(own.members, other.members)


@pytest.mark.parametrize("kind", ["shuffled", "periodic", "curved"])
@pytest.mark.parametrize("cell", CELLS)
def test_meshes_and_functions_come_back_exactly(cell, kind, path):
    mesh = {
        "shuffled": lambda: shuffled_mesh(cell, 2, distort=0.05),
        "periodic": lambda: Mesh(unit_mesh(cell, 3, periodic=True)),
        "curved": lambda: Mesh(curved(unit_mesh(cell, 2), 3, lambda x: x + 0.1 * x**2)),
    }[kind]()
    mesh.mark_facets("in/let", lambda x: x[0] < 0.6)
    mesh.mark_facets(-3, lambda x: x[0] > 0.4)
    mesh.mark_cells("steel", lambda x: x[0] < 0.5)
    spaces = [FunctionSpace(mesh, *e) for e in (("CG", 1), ("CG", 4), ("DG", 2), ("R", 0))]
    spaces += [TensorFunctionSpace(mesh, "CG", 3, variant="equispaced")]
    if cell in ("triangle", "tetrahedron"):
        spaces += [
            FunctionSpace(mesh, *e) for e in (("RT", 2), ("BDM", 1), ("N1curl", 2), ("CR", 1))
        ]
    spaces += [MixedFunctionSpace(spaces), spaces[1].dual()]
    functions = [noise(space, f"f{i}") for i, space in enumerate(spaces)]
    functions[0].dat.data[:3] = np.nan, -0.0, np.inf
    save(path, *functions)
    with CheckpointFile(path, "r") as file:
        loaded = file.load_mesh()
        assert_same_mesh(mesh, loaded)
        assert file.function_names(loaded) == [f.name() for f in functions]
        for function in functions:
            again = file.load_function(loaded, function.name())
            assert (type(again), again.name()) == (type(function), function.name())
            assert again.space.element == function.space.element
            assert bits(again) == bits(function)


def test_another_process_reads_the_same_bits(path):
    u = noise(VectorFunctionSpace(shuffled_mesh("hexahedron", 2), "CG", 3))
    save(path, u)
    script = (
        "import sys; from adjointfem import CheckpointFile; f = CheckpointFile(sys.argv[1], 'r');"
        "u = f.load_function(f.load_mesh(), 'u');"
        "sys.stdout.buffer.write(u.dat.data_ro.tobytes() + u.space.dof_coordinates().tobytes())"
    )
    output = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True)
    assert output.stdout == bits(u) + u.space.dof_coordinates().tobytes()


def test_a_loaded_mesh_refines_as_the_saved_one_would(path):
    mesh = UnitCubeMesh(2, 2, 2).refine([0, 5]).refine([1])
    with CheckpointFile(path, "w") as file:
        file.save_mesh(mesh)
        assert_same_mesh(file.load_mesh().refine([2, 3]), mesh.refine([2, 3]))


def test_series_attributes_and_appending(path):
    u = Function(FunctionSpace(UnitIntervalMesh(3), "CG", 1), name="u")
    for mode, indices in (("a", [0, 2]), ("a", [10, 2])):
        with CheckpointFile(path, mode) as file:
            for i in indices:
                u.assign(u + 1)
                file.save_function(u, idx=i, timestepping_info={"time": Constant(i / 3)})
            file.set_attr("/", "done", i)
    with CheckpointFile(path, "a") as file:
        file.set_attr("/run/one", "né <b>", "é 流")
        file.set_attr("/", "long", np.arange(20_000.0))
        file.require_group("own")["table"] = [1, 2]
    with CheckpointFile(path, "r") as file:
        mesh = file.load_mesh("firedrake_default")
        history = file.get_timestepping_history(mesh, "u")
        np.testing.assert_equal(history, {"index": [0, 2, 10], "time": [0, 2 / 3, 10 / 3]})
        values = [file.load_function(mesh, "u", idx=i).dat.data_ro[0] for i in history["index"]]
        assert values == [1, 4, 3]
        assert (file.get_attr("/", "done"), file.get_attr("/run/one", "né <b>")) == (2, "é 流")
        assert file.get_attr("/", "long")[-1] == 19_999
        assert not file.has_attr("/absent", "done")
        assert list(file.h5pyfile["own/table"]) == [1, 2]
    with h5py.File(path) as plain:
        assert list(plain["adjointfem/meshes/mesh/functions/u/10"]) == [3] * 4


def test_saving_over_an_entry_does_not_grow_the_file(path):
    u, sizes = noise(FunctionSpace(UnitIntervalMesh(5000), "CG", 1)), []
    for _ in range(6):
        with CheckpointFile(path, "a") as file:
            file.save_function(u.assign(2 * u))
        sizes.append(path.stat().st_size)
    assert sizes[-1] - sizes[0] < 5000
    assert bits(load(path)) == bits(u)


def test_names_stay_text(path):
    names = ["a/b", "a", "/", ".", "..", "a.b", "%2F", "q\"'", "<b>&", "é", "e\u0301", "\0", " a"]
    mesh = UnitIntervalMesh(2)
    mesh.name = "../my mesh"
    V = FunctionSpace(mesh, "DG", 0)
    save(path, *(Function(V, i, name=name) for i, name in enumerate(names)))
    with CheckpointFile(path, "r") as file:
        assert (file.mesh_names(), file.function_names(mesh)) == ([mesh.name], names)
        assert [file.load_function(mesh, n).dat.data_ro[0] for n in names] == list(
            range(len(names))
        )


def test_only_an_equal_mesh_takes_a_function(path):
    u = noise(FunctionSpace(UnitSquareMesh(3, 3), "CG", 2))
    save(path, u)
    others = [
        RectangleMesh(3, 3, 2, 1),
        UnitSquareMesh(3, 3, diagonal="right"),
        UnitIntervalMesh(18),
    ]
    with CheckpointFile(path, "a") as file:
        assert bits(file.load_function(UnitSquareMesh(3, 3), "u")) == bits(u)
        for other in others:
            with pytest.raises(CheckpointError, match="none of the file's meshes"):
                file.load_function(other, "u")
            with pytest.raises(CheckpointError, match="another mesh named 'mesh'"):
                file.save_mesh(other)
        others[0].name = "wide"
        file.save_function(Function(FunctionSpace(others[0], "CG", 1), 4, name="u"))
        assert file.load_function(file.load_mesh("wide"), "u").dat.data_ro.max() == 4
        assert bits(file.load_function(file.load_mesh(), "u")) == bits(u)


def test_a_moving_mesh(path):
    mesh = UnitSquareMesh(2, 2)
    u = noise(FunctionSpace(mesh, "CG", 1))
    with CheckpointFile(path, "w") as file:
        for i in range(3):
            file.save_function(u, idx=i)
            mesh.coordinates.assign(2 * mesh.coordinates)
        loaded = file.load_mesh()
        with pytest.warns(AdjointFEMWarning, match="load_coordinates"):
            file.load_function(loaded, "u", idx=2)
        loaded.coordinates.assign(file.load_coordinates(loaded, "u", idx=2))
        assert loaded.coordinates.dat.data_ro.max() == 4
        assert bits(file.load_function(loaded, "u", idx=2)) == bits(u)
        file.save_mesh(mesh)
        assert_same_mesh(file.load_mesh(), mesh)


def test_mode_w_keeps_the_old_file_until_there_is_a_new_result(path):
    u = noise(FunctionSpace(UnitIntervalMesh(3), "CG", 1))
    save(path, u)
    CheckpointFile(path, "w").close()
    with pytest.raises(ZeroDivisionError), CheckpointFile(path, "w") as file:
        file.save_mesh(UnitIntervalMesh(5))
        assert bits(load(path)) == bits(u)
        file.save_function(u, idx=1 // 0)
    assert bits(load(path)) == bits(u)
    with CheckpointFile(path, "w") as file:
        file.save_mesh(UnitIntervalMesh(5))
    assert CheckpointFile(path, "r").load_mesh().num_cells() == 5
    assert list(path.parent.iterdir()) == [path]


def test_one_writer_at_a_time_and_readers_follow_it(path):
    u = noise(FunctionSpace(UnitIntervalMesh(3), "CG", 1))
    with CheckpointFile(path, "w") as writer:
        writer.save_function(u, idx=0)
        for mode in "wa":
            with pytest.raises(CheckpointError, match="locked"):
                CheckpointFile(path, mode)
        with CheckpointFile(path, "r") as reader:
            mesh = reader.load_mesh()
            writer.save_function(u.assign(2), idx=1)
            assert bits(reader.load_function(mesh, "u", idx=1)) == bits(u)


def test_nothing_is_recorded_and_a_loaded_function_can_be_a_control(recording, path):
    w = Function(MixedFunctionSpace([FunctionSpace(UnitIntervalMesh(3), "CG", 1)] * 2), name="u")
    w.dat.data[0][:] = 3
    with CheckpointFile(path, "w") as file:
        file.save_function(w.sub(0), name="u")
    u = load(path)
    assert not recording.get_blocks()
    rf = ReducedFunctional(assemble(u * u * dx), Control(u))
    assert rf.derivative().dat.data_ro.sum() == pytest.approx(6)


def test_mistakes_are_named(path):
    u = noise(FunctionSpace(mesh := UnitIntervalMesh(3), "CG", 1))
    with pytest.raises(CheckpointError, match="No such file"):
        CheckpointFile(path, "r")
    file = CheckpointFile(path, "w")
    file.save_function(u, idx=4)
    for kind, complaint, call in [
        (InputError, "modes", lambda: CheckpointFile(path, "x")),
        (InputError, "Function", lambda: file.save_function(2 * u)),
        (InputError, "whole number", lambda: file.save_function(u, idx=0.5)),
        (InputError, "needs idx", lambda: file.save_function(u, timestepping_info={"t": 1})),
        (InputError, "to numbers", lambda: file.save_function(u, 1, None, {"t": "noon"})),
        (InputError, "name is text", lambda: file.load_function(mesh, "")),
        (InputError, "attribute is", lambda: file.set_attr("/", "key", {"a": object()})),
        (InputError, "outside", lambda: file.set_attr("/adjointfem", "description", 1)),
        (CheckpointError, "with idx before", lambda: file.save_function(u)),
        (CheckpointError, "with idx 4", lambda: file.load_function(mesh, "u")),
        (CheckpointError, r"only \['u'\]", lambda: file.load_function(mesh, "v")),
        (CheckpointError, r"only \['mesh'\]", lambda: file.load_mesh("other")),
        (CheckpointError, "no attribute", lambda: file.get_attr("/", "key")),
        (CheckpointError, "mode 'a'", lambda: CheckpointFile(path, "r").save_mesh(mesh)),
        (UnsupportedError, "no points", lambda: file.save_mesh(VertexOnlyMesh(mesh, [[0.5]]))),
    ]:
        with pytest.raises(kind, match=complaint):
            call()
    assert bits(file.load_function(mesh, "u", idx=4)) == bits(u)
    file.close()
    with pytest.raises(CheckpointError, match="closed"):
        file.load_mesh()


def rewrite(group, name, change):
    values = np.ascontiguousarray(change(group[name][...]), dtype=group[name].dtype)
    attributes = {**group[name].attrs, "crc32": np.uint32(zlib.crc32(values.data))}
    del group[name]
    group.create_dataset(name, data=values).attrs.update(attributes)


def redescribe(node, **changes):
    node.attrs["description"] = np.bytes_(
        json.dumps(json.loads(node.attrs["description"]) | changes)
    )


@pytest.mark.parametrize("mode", "ra")
def test_newer_foreign_and_cut_off_files_are_refused_and_left_alone(mode, path):
    def refused(complaint):
        before = path.read_bytes()
        with pytest.raises(CheckpointError, match=complaint):
            CheckpointFile(path, mode)
        assert path.read_bytes() == before

    shutil.copy(STORED, path)
    with h5py.File(path, "a") as file:
        redescribe(file["adjointfem"], version=2)
    refused("version 2 .* Upgrade")
    with h5py.File(path, "w") as file:
        file["topologies"] = [1]
    refused("not one of adjointfem's")
    whole = STORED.read_bytes()
    for content in (b"not HDF5" * 100, whole[:30], whole[:5000], whole[:-1]):
        path.write_bytes(content)
        refused("damaged, cut off or not a checkpoint")


def test_an_empty_file_can_be_added_to_but_not_read(path):
    path.touch()
    with pytest.raises(CheckpointError, match="cut off"):
        CheckpointFile(path, "r")
    with CheckpointFile(path, "a") as file:
        file.save_function(u := noise(FunctionSpace(UnitIntervalMesh(2), "CG", 1)))
    assert bits(load(path)) == bits(u)


def test_a_flipped_bit_is_noticed_or_harmless(path):
    u = noise(FunctionSpace(UnitSquareMesh(3, 3), "RT", 1))
    save(path, u)
    whole, refusals = path.read_bytes(), 0
    for offset in range(0, len(whole), 37):
        damaged = bytearray(whole)
        damaged[offset] ^= 1 << offset % 8
        path.write_bytes(damaged)
        try:
            again = load(path)
        except CheckpointError:
            refusals += 1
        else:
            assert bits(again) == bits(u)
            assert_same_mesh(again.space.mesh(), u.space.mesh())
    assert refusals > 100


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("cells", lambda a: a + 1000),
        ("cells", lambda a: a - 1),
        ("cells", lambda a: a[:, ::-1]),
        ("cells", lambda a: a[:, :2]),
        ("cells", lambda a: a[:0]),
        ("cells", lambda a: np.vstack([a[:-1], a[:1]])),
        ("reference_nodes", lambda a: a + 0.1),
        ("input_cell_indices", lambda a: a[1:]),
        ("facet_tags/1", lambda a: a + 3),
        ("fields/0/cell_nodes", lambda a: a + 1),
        ("fields/0/points", lambda a: 0 * a),
        ("fields/0/points", lambda a: np.nan * a),
        ("functions/u/values", lambda a: a[1:]),
    ],
)
def test_impossible_arrays_with_right_checksums_are_refused(name, change, path):
    save(path, noise(FunctionSpace(UnitSquareMesh(3, 3), "CG", 2)))
    with h5py.File(path, "a") as file:
        rewrite(file["adjointfem/meshes/mesh"], name, change)
    with pytest.raises(CheckpointError, match="damaged"):
        load(path)


@pytest.mark.parametrize("element", [("CG", 3), ("DG", 1), ("RT", 2)])
def test_a_file_from_a_release_with_other_numbers_for_its_nodes(element, path):
    u = noise(FunctionSpace(shuffled_mesh("triangle", 2), *element))
    save(path, u)
    rng = np.random.default_rng(2)
    with h5py.File(path, "a") as file:
        group = file["adjointfem/meshes/mesh"]
        numbers = rng.permutation(u.space.dim())
        local = rng.permutation(group["fields/0/cell_nodes"].shape[1])
        rewrite(group, "functions/u/values", lambda a: a[np.argsort(numbers)])
        rewrite(group, "fields/0/cell_nodes", lambda a: numbers[a][:, local])
        if "basis" in group["fields/0"]:
            rewrite(group, "fields/0/basis", lambda a: a[:, local])
        else:
            rewrite(group, "fields/0/points", lambda a: a[local])
    assert bits(load(path)) == bits(u)
    with CheckpointFile(path, "a") as file:
        file.save_function(u, name="new")
    assert bits(load(path, "new")) == bits(load(path)) == bits(u)


def test_a_file_from_a_release_that_placed_its_nodes_elsewhere(path):
    mesh = shuffled_mesh("quadrilateral", 2)
    old, new = (FunctionSpace(mesh, "CG", 3, variant=v) for v in ("equispaced", "spectral"))
    x = SpatialCoordinate(mesh)
    u = Function(old, old.dof_coordinates()[:, 0] ** 3, name="u")
    save(path, u, Cofunction(old.dual(), assemble(x[1] * TestFunction(old) * dx), name="load"))
    with h5py.File(path, "a") as file:
        redescribe(file["adjointfem/meshes/mesh/fields/0"], variant=None)
    assert load(path).space.element == new.element
    np.testing.assert_allclose(load(path).dat.data_ro, new.dof_coordinates()[:, 0] ** 3, atol=1e-13)
    expected = assemble(x[1] * TestFunction(new) * dx).dat.data_ro
    np.testing.assert_allclose(load(path, "load").dat.data_ro, expected, atol=1e-13)


def test_the_stored_file_of_version_1_keeps_opening():
    """It holds polynomials on the unit square. Never write it again."""
    with CheckpointFile(STORED, "r") as file:
        mesh = file.load_mesh("square")
        x, y = SpatialCoordinate(mesh)
        assert assemble(y * ds("right/side", domain=mesh)) == pytest.approx(1 / 2)
        assert assemble(x * dx("left half", domain=mesh)) == pytest.approx(1 / 8)
        np.testing.assert_equal(
            file.get_timestepping_history(mesh, "θ"), {"index": [0, 1], "time": [0, 0.5]}
        )
        points = np.random.default_rng(0).uniform(size=(20, 2))
        a, b = points.T
        cubic = file.load_function(mesh, "θ", idx=1).at(points)
        flux, pressure = (f.at(points) for f in file.load_function(mesh, "w").subfunctions)
        np.testing.assert_allclose(cubic, a**3 - 2 * a * b, atol=1e-12)
        np.testing.assert_allclose(flux, np.column_stack([b, 2 - a]), atol=1e-12)
        np.testing.assert_allclose(pressure, a + 3 * b, atol=1e-12)
        assert file.get_attr("/", "note") == "version 1"
