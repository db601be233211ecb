"""Read a path, a stream or a DataFrame as a Table."""

import io
import json
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from lzma import LZMAError
from pathlib import Path
from typing import Any

import narwhals.stable.v1 as nw
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError
from xopen import xopen

from selection.base.errors import InputError
from selection.base.formatting import format_list, format_option, quote_value
from selection.base.notes import Note, NoteCode
from selection.data import limits
from selection.data.io import workbooks
from selection.data.io.delimited import split_cells
from selection.data.options import ReadOptions
from selection.data.parsing.cells import TEXT_DTYPE, format_cell, normalize_name
from selection.data.parsing.layout import Table, build_frame_table, find_table

_ZIP_MAGIC, _XLS_MAGIC, _PARQUET_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_UNICODE_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"]
_NON_ASCII_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][^\d\s]*")
_JSON_PREFIX = re.compile(rb'\s*(\[\s*[{\[]|\{\s*")')


def is_frame(data: object) -> bool:
    """Return whether `data` is a table of pandas, polars, Arrow or another narwhals backend."""
    if isinstance(data, pd.DataFrame):
        return True
    return isinstance(nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame)


def read_table(source: Any, options: ReadOptions) -> Table:
    """Return the table in `source`, detecting compression and file format from its content."""
    if isinstance(source, pd.DataFrame):
        return build_frame_table(source)
    if is_frame(source):
        return build_frame_table(nw.from_native(source).lazy().collect().to_pandas())
    content = _read_content(source)
    if isinstance(content, str):
        return _parse_text(content.encode(errors="replace"), options)
    try:
        content = xopen(io.BytesIO(content), "rb", threads=0).read(limits.MAX_BYTES + 1)
    except Exception as error:  # Each of xopen's backends has its own error class.
        raise InputError(f"The file may be damaged; it cannot be decompressed: {error}") from None
    limits.check_byte_count(len(content), "The file unpacks to {}+ bytes")
    try:
        if content.startswith(_ZIP_MAGIC):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if not workbooks.is_workbook(archive):
                    return _read_archive(archive, options)
        return _parse_file(content, options)
    except (CalamineError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            f"The file cannot be opened as a workbook or an archive ({error}). It may be damaged, "
            "have a password, or have a value far outside its table."
        ) from None


def _parse_file(content: bytes, options: ReadOptions) -> Table:
    if content.startswith(_PARQUET_MAGIC):
        return build_frame_table(_parse_parquet(content))
    if content.startswith((_ZIP_MAGIC, _XLS_MAGIC)):
        return _select_table(workbooks.build_sheet_readers(content, options), "sheet", options)
    saved_encoding = options.saved_schema.reading.get("encoding")
    encoding = options.encoding or _detect_encoding(content, saved_encoding)
    if encoding is None or (b"\0" in content and not re.search("16|32", encoding)):
        raise InputError(
            f"The file is not text or a known format, or needs {format_option('encoding')}."
        )
    try:
        is_utf8 = encoding == "utf-8" and content.isascii()  # Avoids two copies of a large file.
        text = content if is_utf8 else content.decode(encoding).encode()
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"Give the {format_option('encoding')}; it is not {encoding}: {error}."
        ) from None
    table = _parse_text(text, options)
    if encoding in _UNICODE_ENCODINGS:
        return table
    hint = f"if names look garbled, give the {format_option('encoding')}"
    message = f"Decoded the text as {encoding}; {hint}."
    notes = (Note(NoteCode.ENCODING, message), *table.notes)
    return replace(table, notes=notes, reading={**table.reading, "encoding": encoding})


def _detect_encoding(content: bytes, saved_encoding: str | None) -> str | None:
    """Run chardet on the distinct non-ASCII words, since digits would dominate its statistics."""
    import chardet

    words = () if content.isascii() else dict.fromkeys(_NON_ASCII_WORD.findall(content))
    return chardet.detect(
        b" ".join(words),
        include_encodings=[*_UNICODE_ENCODINGS, saved_encoding] if saved_encoding else None,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        compat_names=False,
    )["encoding"]


def _read_content(source: Any) -> Any:
    """Return the whole content of a path or stream: bytes, or str for a text stream."""
    if isinstance(source, str) and source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    try:
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            limits.check_byte_count(path.stat().st_size, "The file has {} bytes")
            with path.open("rb") as file:
                return _read_content(file)
        if not hasattr(source, "read"):
            raise InputError(
                "A table must be a path, a file object or a DataFrame; got type "
                f"{type(source).__name__}. Convert it with pandas.DataFrame(...)."
            )
        chunks, byte_count = [], 0
        while chunk := source.read(limits.MAX_BYTES + 1 - byte_count):
            chunks.append(chunk)
            byte_count += len(chunk)
            limits.check_byte_count(byte_count, "The input has {}+ bytes")
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {quote_value(source)}: {reason}.") from None
    return chunks[0][:0].join(chunks) if chunks else b""


def _parse_text(text: bytes, options: ReadOptions) -> Table:
    if _JSON_PREFIX.match(text) and options.sheet is None:
        return _parse_json(text)
    cells, separator = split_cells(text, options.decimal)
    return find_table(cells, options, separator)


def _parse_json(text: bytes) -> Table:
    try:
        # Records on separate lines become a list. A JSON string cannot hold a raw newline.
        joined_text, comma_count = re.subn(rb"\}\s*\n\s*\{", b"},{", text)
        data = json.loads(b"[%b]" % joined_text if comma_count else text)
        records = _find_records(data)
        limits.check_cell_count(len(records), len({name for row in records for name in row}))
        frame = pd.json_normalize(records) if records else pd.DataFrame(data)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"The JSON is not a table, such as a list of records: {error}") from None
    table = build_frame_table(frame)
    cells = table.frame.astype(object).map(format_cell, na_action="ignore")
    cells = cells.astype(TEXT_DTYPE).fillna("")
    return replace(table, frame=cells.set_axis(cells.index + 1), is_from_text=True, has_times=True)


def _find_records(data: object) -> list[dict[str, object]]:
    """Return the longest list of objects at any depth of the parsed JSON `data`."""
    if isinstance(data, list) and all(isinstance(row, dict) for row in data):
        return data
    children = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return max(map(_find_records, children), key=len, default=[])


def _parse_parquet(content: bytes) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        limits.check_cell_count(file.metadata.num_rows, file.metadata.num_columns)
        return file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file is damaged: {error}") from None


def _read_archive(archive: zipfile.ZipFile, options: ReadOptions) -> Table:
    def read_member(member: zipfile.ZipInfo) -> Table:
        try:
            content = archive.read(member)
        except (RuntimeError, OSError, LZMAError) as error:  # Encrypted, or an unknown method.
            raise InputError(f"{error}. Unpack the archive first.") from None
        return _parse_file(content, options if len(members) == 1 else replace(options, sheet=None))

    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not re.search(r"(^|/)(\.|__MACOSX)", member.filename)
    ]
    byte_count = sum(member.file_size for member in members)
    limits.check_byte_count(byte_count, "The archive unpacks to {} bytes")
    if len(members) == 1:
        return read_member(members[0])
    readers = {member.filename: partial(read_member, member) for member in members}
    return _select_table(readers, "file", options)


def _select_table(
    readers: Mapping[str, Callable[[], Table]], noun: str, options: ReadOptions
) -> Table:
    """Return the requested table, or else the one that has the named columns and times.

    `readers` maps names to table readers. `noun` is "sheet" or "file".
    """
    saved_name = options.saved_schema.reading.get("sheet")
    requested_name = options.sheet if options.sheet is not None else saved_name
    names = [name for name in readers if normalize_name(name) == normalize_name(requested_name)]
    if options.sheet is not None and not names:
        raise InputError(
            f"There is no {noun} {quote_value(options.sheet)}, only {format_list(readers)}."
        )
    requested_columns = set(map(normalize_name, options.named_columns))
    tables, scores, errors = {}, {}, []
    for name in names or readers:
        try:
            tables[name] = readers[name]()
        except InputError as error:
            errors.append(f"{noun.title()} {quote_value(name)}: {error}")
            continue
        match_count = len(requested_columns & set(map(normalize_name, tables[name].frame)))
        scores[name] = (match_count, tables[name].has_times)
        if scores[name] == (len(requested_columns), True) and noun == "sheet":
            break
    if not tables:
        raise InputError(" ".join(errors[:3]) or f"There is no {noun} to read.")
    best_names = [name for name in scores if scores[name] == max(scores.values())]
    if len(best_names) > 1 and noun == "file":  # For example, one file per year.
        raise InputError(
            f"The archive holds {format_list(best_names)}. Name one with {format_option('sheet')}."
        )
    name = best_names[0]
    if not tables[name].has_times:
        name = max(best_names, key=lambda candidate: len(tables[candidate].frame))
    message = f"Read the {noun} {quote_value(name)}."
    if not names and len(readers) > 1:
        message += f" {format_option('sheet')} picks another of {format_list(readers)}."
    notes = (Note(NoteCode.SOURCE, message), *tables[name].notes)
    return replace(tables[name], notes=notes, reading={**tables[name].reading, "sheet": name})
