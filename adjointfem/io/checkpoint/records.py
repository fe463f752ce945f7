"""Plain arrays with checksums, and descriptions in JSON, under names that stay text."""

import json
import zlib
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from adjointfem.errors import InputError

LONGEST_NAME = 1000


class DamageError(Exception):
    """What was read is not what the format says."""


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise DamageError(complaint)


def link_name(name: Any) -> str:
    """A user's name, with what HDF5 would read as a path escaped as in a URL."""
    if not isinstance(name, str) or not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"A name is text of 1 to {LONGEST_NAME} characters, not {name!r:.60}.")
    return quote(name, safe=" ", errors="surrogatepass").replace(".", "%2E")


def names_in(group: Any) -> list[str]:
    return [unquote(link, errors="surrogatepass") for link in group]


def child(group: Any, link: str) -> Any:
    """A member that is stored in this file."""
    import h5py

    is_here = isinstance(group.get(link, getlink=True), h5py.HardLink)
    require(is_here, f"{group.name} lacks {link!r}.")
    return group[link]


def describe(node: Any, content: dict[str, Any]) -> None:
    # HDF5's checksums cover strings of fixed length, but not those of variable length.
    node.attrs["description"] = np.bytes_(json.dumps(content))


def description(node: Any) -> dict[str, Any]:
    content = json.loads(node.attrs["description"])
    require(isinstance(content, dict), f"{node.name} has no description.")
    return content  # type: ignore[no-any-return]


def put_attribute(node: Any, key: str, value: Any) -> None:
    import h5py

    try:
        if isinstance(value, str):
            text = value.encode()
            value = np.array(text, h5py.string_dtype("utf-8", max(len(text), 1)))
        node.attrs[key] = value
    except (TypeError, ValueError):
        raise InputError(
            f"An attribute is a number, a text or an array of those, not {value!r}."
        ) from None


def get_attribute(node: Any, key: str) -> Any:
    import h5py

    value, text = node.attrs[key], h5py.check_string_dtype(node.attrs.get_id(key).dtype)
    return value.decode() if isinstance(value, bytes) and text.encoding == "utf-8" else value


def put_array(group: Any, link: str, values: np.ndarray) -> Any:
    """An array that replaces one of its own shape takes that one's space."""
    values = np.ascontiguousarray(values, "<f8" if values.dtype.kind == "f" else "<i4")
    if link in group and child(group, link).shape != values.shape:
        del group[link]
    dataset = group.require_dataset(link, values.shape, values.dtype, exact=True)
    dataset[...] = values
    dataset.attrs.modify("crc32", np.uint32(zlib.crc32(values.data)))
    return dataset


def get_reals(group: Any, link: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """None in ``shape`` stands for any length."""
    return _get(group, link, shape, "<f8")


def get_indices(group: Any, link: str, shape: tuple[int | None, ...], bound: Any) -> np.ndarray:
    """Integers from 0 to below ``bound``, which may differ by column."""
    values = _get(group, link, shape, "<i4")
    require(((values >= 0) & (values < bound)).all(), f"{group.name}/{link} is out of range.")
    return values


def _get(group: Any, link: str, shape: tuple[int | None, ...], dtype: str) -> np.ndarray:
    dataset = child(group, link)
    require(
        getattr(dataset, "dtype", None) == dtype
        and dataset.ndim == len(shape)
        and all(n in (None, size) for n, size in zip(shape, dataset.shape, strict=True)),
        f"{dataset.name} is not an array of type {dtype} and shape {shape}.",
    )
    is_plain = not (dataset.chunks or dataset.external or dataset.is_virtual)
    is_whole = dataset.id.get_storage_size() == dataset.nbytes <= group.file.id.get_filesize()
    require(is_plain and is_whole, f"{dataset.name} is not stored as a plain array.")
    values = dataset[...]
    require(
        zlib.crc32(values.data) == dataset.attrs["crc32"], f"{dataset.name} fails its checksum."
    )
    return values  # type: ignore[no-any-return]


def matching(stored: np.ndarray, present: np.ndarray) -> np.ndarray:
    """For each of this release's reference positions, the stored row that stands there."""
    distances = np.abs(present[:, None] - stored).sum(axis=2)
    rows = distances.argmin(axis=1)
    require(distances.min(axis=1).max() < 1e-10, "its reference cell is unknown.")
    return rows  # type: ignore[no-any-return]
