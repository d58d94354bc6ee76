"""A zip file of one JSON document and the arrays that it refers to."""

import errno
import hashlib
import json
import math
import os
import shutil
import stat
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from logitcore.errors import DataError
from logitcore.storage.tagged_json import from_json, to_json

type Record = dict[str, Any]
type PathLike = str | os.PathLike[str]

VERSION = 2
_FORMAT = "logitcore"
_DOCUMENT_NAME = "result.json"
_MAX_DEFLATE_RATIO = 1032
_MAX_MEMBER_BYTES = 8 * 10**9 + 1024  # the largest array of draws, with its header
# The exceptions that reading a malformed archive can raise.
_SYNTAX_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, OSError, SyntaxError, TokenError
_CONTENT_ERRORS = ArithmeticError, AttributeError, LookupError, TypeError, ValueError
_MALFORMED_ARCHIVE_ERRORS = (*_SYNTAX_ERRORS, *_CONTENT_ERRORS, MemoryError, RuntimeError)


def write_archive(path: PathLike, record: Record) -> None:
    """Write `record` to `path`, replacing any existing file atomically."""
    arrays: list[Any] = []
    result = to_json(record, arrays)
    digest = _compute_digest(result, arrays)
    document = {"format": _FORMAT, "version": VERSION, "result": result, "sha256": digest}
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        _check_replaceable(target)
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(_DOCUMENT_NAME, json.dumps(document, allow_nan=False))
                for index, array in enumerate(arrays):
                    with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def read_archive[Result](path: PathLike, parse: Callable[[Record, int], Result]) -> Result:
    """Return `parse(record, version)`. Errors from `parse` also indicate a corrupt file."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_member_sizes(archive, os.fstat(file.fileno()).st_size)
                document = json.loads(archive.read(_DOCUMENT_NAME))
                version = document["version"]
                if document["format"] != _FORMAT or type(version) is not int or version < 1:
                    raise ValueError(f"unknown format {document['format']!r}, version {version!r}")
                if version <= VERSION:
                    return _parse_document(archive, document, parse)
        except _MALFORMED_ARCHIVE_ERRORS as error:
            raise DataError(
                f"{str(path)!r} is not a result saved by logitcore, or is truncated or damaged"
                f" ({error})"
            ) from error
    raise DataError(
        f"{str(path)!r} has format version {version}, and this logitcore reads up to version"
        f" {VERSION}; upgrade logitcore"
    )


def _check_replaceable(target: Path) -> None:
    """Raise OSError where a rename would ignore permissions, or replace a device or a pipe."""
    if not target.exists():
        return
    mode = target.stat().st_mode
    if not stat.S_ISREG(mode):
        raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "Not a regular file")
    if not (mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is write-protected")


def _compute_digest(result: Any, arrays: Iterable[Any]) -> str:
    digest = hashlib.sha256(json.dumps(result).encode())
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array))
    return digest.hexdigest()


def _parse_document[Result](
    archive: zipfile.ZipFile, document: Record, parse: Callable[[Record, int], Result]
) -> Result:
    read_array = cache(partial(_read_array, archive))
    result = parse(from_json(document["result"], read_array), document["version"])
    # Check the digest last, because the other errors are more specific. Version 1 has no digest.
    if document["version"] > 1 or "sha256" in document:
        arrays = map(read_array, range(read_array.cache_info().currsize))
        if document["sha256"] != _compute_digest(document["result"], arrays):
            raise ValueError("its content does not match its SHA-256 digest")
    return result


def _check_member_sizes(archive: zipfile.ZipFile, archive_bytes: int) -> None:
    sizes = [member.file_size for member in archive.infolist()]
    if sum(sizes) > _MAX_DEFLATE_RATIO * archive_bytes or max(sizes) > _MAX_MEMBER_BYTES:
        raise ValueError(f"its members would decompress to {sum(sizes):,} bytes")


def _read_array(archive: zipfile.ZipFile, index: int) -> Any:
    name = f"{index}.npy"
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        size = member.tell() + math.prod(shape) * dtype.itemsize
        if dtype.kind not in "biuf" or size != archive.getinfo(name).file_size:
            raise ValueError(f"the header of {name} does not describe its content")
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
        member.read()  # The checksum is compared at the end.
        return array
