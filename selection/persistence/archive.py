"""The container: a zip of a JSON manifest, Parquet tables and the fitted state of models."""

import contextlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from selection.base.atomic_write import PathLike, write_atomically
from selection.base.errors import InputError
from selection.base.side_effects import import_without_side_effects
from selection.base.version import VERSION
from selection.models.family import Json
from selection.models.protocol import Weights

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

# The version of the manifest and tables. Fitted state has its own versions.
FORMAT = 7
# Protection against decompression bombs: a file is refused if it exceeds both limits.
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_COMPRESSION_RATIO = 100
BYTES_PER_CELL = 4  # Most cells of the longest table are small integers.

MANIFEST_NAME = "run.json"
PADDING_NAME = "padding"
TABLE_SUFFIX = ".parquet"
HEADER_SUFFIX = "/header.json"

# The exceptions that reading a corrupt file can raise.
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, pa.ArrowException),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


@dataclass(frozen=True, eq=False)
class FittedState:
    """The arrays that restore one trained model, and the header that identifies them."""

    header: Json
    arrays: Weights


@dataclass(frozen=True, eq=False)
class Archive:
    """The contents of a saved run: its manifest, its tables by name, and its fitted states."""

    manifest: Json
    tables: Mapping[str, pa.Table]
    states: Sequence[FittedState] = ()


def write_archive(path: PathLike, archive: Archive) -> Path:
    """Replace `path` atomically with a file that passes the size check of `open_archive`."""
    manifest = {"format": FORMAT, "sweepcast": VERSION, **archive.manifest}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zip_file:
        _write_deflated(zip_file, MANIFEST_NAME, _encode_json(manifest))
        for name, table in archive.tables.items():
            content = io.BytesIO()
            import_without_side_effects("pyarrow.parquet").write_table(
                table, content, compression="zstd"
            )
            zip_file.writestr(zipfile.ZipInfo(name + TABLE_SUFFIX), content.getvalue())
        for index, state in enumerate(archive.states):
            _write_state(zip_file, f"models/{index}", state)
        table_shapes = [table.shape for table in archive.tables.values()]
        min_file_size = _get_min_file_size(zip_file, table_shapes)
        if (padding_size := min_file_size - buffer.tell()) > 0:
            zip_file.writestr(zipfile.ZipInfo(PADDING_NAME), bytes(padding_size))
    return write_atomically(path, buffer.getvalue())


@contextlib.contextmanager
def open_archive(path: PathLike) -> Iterator[Archive]:
    """Yield the file's contents. Errors in the `with` block are reported as a damaged file."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
    try:
        with file, zipfile.ZipFile(file) as zip_file:
            archive = _read_archive(path, zip_file, file_size=file.seek(0, io.SEEK_END))
        yield archive
    except InputError:
        raise
    except _CORRUPTION_ERRORS as error:
        raise InputError(
            f"{path} is damaged, or is not a saved run ({error}). Restore it, or search again."
        ) from error


def _encode_json(value: Json) -> bytes:
    return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()


def _write_deflated(zip_file: zipfile.ZipFile, name: str, content: bytes) -> None:
    zip_file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=3)


def _write_state(zip_file: zipfile.ZipFile, directory: str, state: FittedState) -> None:
    header = {**state.header, "arrays": list(state.arrays)}
    _write_deflated(zip_file, directory + HEADER_SUFFIX, _encode_json(header))
    for name, array in state.arrays.items():
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        _write_deflated(zip_file, f"{directory}/{name}.npy", content.getvalue())


def _read_state(zip_file: zipfile.ZipFile, directory: str) -> FittedState:
    header = json.loads(zip_file.read(directory + HEADER_SUFFIX))
    arrays = {
        name: np.load(io.BytesIO(zip_file.read(f"{directory}/{name}.npy")), allow_pickle=False)
        for name in header.pop("arrays")
    }
    return FittedState(header, arrays)


def _read_archive(path: PathLike, zip_file: zipfile.ZipFile, file_size: int) -> Archive:
    """Read all members. Raise `InputError` if the format is newer or a size limit is exceeded."""
    _check_file_size(path, file_size, _get_min_file_size(zip_file, table_shapes=()))
    manifest = json.loads(zip_file.read(MANIFEST_NAME))
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{path} has format {manifest['format']}, from a newer Sweepcast; this one reads up "
            f"to format {FORMAT}. Upgrade Sweepcast."
        )
    parquet = import_without_side_effects("pyarrow.parquet")
    files: dict[str, ParquetFile] = {
        name: parquet.ParquetFile(io.BytesIO(zip_file.read(name + TABLE_SUFFIX)))
        for name in _list_stems(zip_file, TABLE_SUFFIX)
    }
    shapes = [(file.metadata.num_rows, file.metadata.num_columns) for file in files.values()]
    _check_file_size(path, file_size, _get_min_file_size(zip_file, shapes))
    tables = {name: file.read(use_threads=False) for name, file in files.items()}
    states = [_read_state(zip_file, stem) for stem in _list_stems(zip_file, HEADER_SUFFIX)]
    return Archive(manifest, tables, states)


def _list_stems(zip_file: zipfile.ZipFile, suffix: str) -> list[str]:
    """Return the names of the members that end in `suffix`, without it."""
    return [name.removesuffix(suffix) for name in zip_file.namelist() if name.endswith(suffix)]


def _get_min_file_size(zip_file: zipfile.ZipFile, table_shapes: Iterable[tuple[int, int]]) -> int:
    """Return the smallest file size, in bytes, at which these contents are within the limits."""
    members = (member for member in zip_file.infolist() if member.filename != PADDING_NAME)
    member_bytes = sum(member.file_size for member in members)
    table_bytes = BYTES_PER_CELL * sum(map(math.prod, table_shapes))
    unpacked_bytes = max(member_bytes, table_bytes)
    return unpacked_bytes // MAX_COMPRESSION_RATIO if unpacked_bytes > MAX_UNPACKED_BYTES else 0


def _check_file_size(path: PathLike, file_size: int, min_file_size: int) -> None:
    if file_size < min_file_size:
        raise InputError(
            f"{path} has {file_size:,} bytes and would unpack to "
            f"{min_file_size * MAX_COMPRESSION_RATIO:,}. Above {MAX_UNPACKED_BYTES / 2**30:g} GB, "
            f"a saved run may unpack to at most {MAX_COMPRESSION_RATIO} times its size. Restore "
            "the file that `save` wrote, or search again."
        )
