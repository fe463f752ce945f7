"""Object code on disk. A file is a checksum, a line of JSON, then the code."""

import hashlib
import json
import logging
import os
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import basix
import llvmlite
import platformdirs
import ufl

_CHECKSUM_BYTES = 32


def path_of(key: str, processor: str) -> Path:
    root = os.environ.get("ADJOINTFEM_CACHE_DIR") or platformdirs.user_cache_dir("adjointfem")
    return Path(root, _toolchain(processor), key)


@cache
def _toolchain(processor: str) -> str:
    """A digest of all that decides the code besides the form."""
    from importlib.metadata import version

    versions = llvmlite.__version__, ufl.__version__, basix.__version__, version("fenics-ffcx")
    digest = hashlib.sha256(repr((processor, os.name, versions)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def read(path: Path) -> tuple[Any, bytes] | None:
    """None if the file is missing or damaged."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    checksum, content = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    if hashlib.sha256(content).digest() != checksum:
        return None
    header, _, code = content.partition(b"\n")
    return json.loads(header), code


def write(path: Path, header: Any, code: bytes) -> None:
    content = json.dumps(header).encode() + b"\n" + code
    partial = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        partial.write_bytes(hashlib.sha256(content).digest() + content)
        partial.replace(path)
    except OSError as error:
        logging.getLogger("adjointfem").info("A kernel was not cached: %s", error)
        with suppress(OSError):
            partial.unlink()
