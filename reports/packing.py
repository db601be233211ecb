"""Serialize the chart and card data that the page's script reads."""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from reports.timelines import Timeline, Track

if TYPE_CHECKING:
    from reports.document import Card

COMPRESSION_LEVEL = 4  # Higher levels take several times as long, and save a few percent.


def encode_payload(content: object, matrix: np.ndarray | None = None) -> str:
    """Return `content` as JSON, a line feed and `matrix` as float64, zlib-compressed in Base64.

    The bytes of `matrix` are grouped by their index within a number, which compresses better.
    """
    encoded = json.dumps(content, separators=(",", ":"), allow_nan=False).encode() + b"\n"
    if matrix is not None:
        encoded += matrix.astype("<f8").ravel().view(np.uint8).reshape(-1, 8).T.tobytes()
    return base64.b64encode(zlib.compress(encoded, COMPRESSION_LEVEL)).decode()


def encode_cards(cards: Mapping[str, Card]) -> str:
    return encode_payload({key: _serialize_card(card) for key, card in cards.items()})


def serialize_timeline(timeline: Timeline) -> dict[str, object]:
    return {
        "timeDeltas": delta_encode_times(timeline.times),
        "pattern": timeline.pattern,
        "tracks": [_serialize_track(track) for track in timeline.tracks],
        "initialStart": timeline.initial_start,
        "yLabel": timeline.y_label,
        "note": timeline.note,
    }


def _serialize_card(card: Card) -> dict[str, object]:
    return {
        "title": card.title,
        "warnings": card.warnings,
        "paragraphs": card.paragraphs,
        "tables": card.tables,
        "keyFigures": [vars(figure) for figure in card.key_figures],
        "timeline": serialize_timeline(card.timeline),
    }


def delta_encode_times(times: pd.Index) -> list[int]:
    """Return the first of `times`, followed by the successive differences.

    Timestamps are in microseconds of local time. An integer index keeps its values.
    """
    if isinstance(times, pd.DatetimeIndex):
        values = times.tz_localize(None).to_numpy().astype("datetime64[us]").astype(np.int64)
    else:
        values = times.to_numpy()
    deltas: list[int] = np.diff(values, prepend=0).tolist()
    return deltas


def _serialize_track(track: Track) -> dict[str, object]:
    return {
        **vars(track),
        "values": _round_values(track.values, track.exponent),
        "upper": None if track.upper is None else _round_values(track.upper, track.exponent),
        "anchor": track.anchor if np.isfinite(track.anchor) else None,
    }


def _round_values(values: np.ndarray, exponent: int) -> list[float | None]:
    """Round `values` to `exponent` as `format_number` does, with None for non-finite values."""
    rounded = np.round(values, max(-exponent, 0))
    nullable = np.where(np.isfinite(rounded), rounded, np.array(None))
    json_values: list[float | None] = nullable.tolist()
    return json_values
