"""References to user-defined objects, whose code is never saved.

A reference is {"own": the keyword of `load`, "description": a name or a repr, "index": the object's
index among those of that keyword}. Where different objects share a description, it also has the
object's "fingerprint". References of formats 1 to 6 have neither an index nor a fingerprint.
"""

import numbers
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from search_spaces import Custom, KerasModel, Regression
from selection.base.errors import InputError
from selection.base.fingerprints import compute_fingerprint
from selection.base.naming import describe_user_object, normalize_repr
from selection.models.family import Json

SPACES_WITH_CODE = (Custom, KerasModel, Regression)


class UserObjectResolver(Protocol):
    """Converts between user-defined objects and their references."""

    def get_original_space(self, space: object) -> object:
        """Return the original space, if `space` is a copy that a worker process returned."""

    def find_reference(self, value: object) -> Json | None:
        """Return the reference to `value`, or None if it is not one of the objects."""

    def resolve_reference(self, reference: Json) -> object:
        """Return the object. Raises `InputError` if it is missing or ambiguous."""


class SearchObjects:
    """The user-defined objects of a search, for writing its run and its checkpoints."""

    def __init__(self, spaces: Sequence[object] = (), metric: object = None, cv: object = None):
        self._spaces = [space for space in spaces if isinstance(space, SPACES_WITH_CODE)]
        self.objects = {
            "estimator": list_user_objects(self._spaces),
            "metric": list_user_objects(metric),
            "cv": list_user_objects(cv),
        }

    def get_original_space(self, space: object) -> object:
        if not isinstance(space, SPACES_WITH_CODE) or any(
            space is original for original in self._spaces
        ):
            return space
        return self._spaces_by_repr.get(normalize_repr(repr(space)), space)

    def find_reference(self, value: object) -> Json | None:
        if id(value) in self._references:
            return self._references[id(value)]
        description = describe_user_object(value)  # A copy that no space holds.
        matches = [
            reference
            for reference in self._references.values()
            if reference["description"] == description
        ]
        return matches[0] if len(matches) == 1 else None

    def resolve_reference(self, reference: Json) -> object:
        return self.objects[reference["own"]][reference["index"]]

    @cached_property
    def _spaces_by_repr(self) -> dict[str, object]:
        """The spaces by repr. After `assign_unique_names`, equal reprs mean equivalent spaces."""
        return {normalize_repr(repr(space)): space for space in reversed(self._spaces)}

    @cached_property
    def _references(self) -> dict[int, Json]:
        """The references by object id. An object with several keywords is saved under the first."""
        references: dict[int, Json] = {}
        for keyword, objects in self.objects.items():
            indices_by_description = defaultdict(list)
            for index, value in enumerate(objects):
                indices_by_description[describe_user_object(value)].append(index)
            for description, indices in indices_by_description.items():
                hashes = {i: hash_object(objects[i]) for i in indices} if len(indices) > 1 else {}
                for index in indices:
                    reference: Json = {"own": keyword, "description": description, "index": index}
                    if len(set(hashes.values())) > 1:
                        reference["fingerprint"] = hashes[index]
                    references.setdefault(id(objects[index]), reference)
        return references


class LoadArguments:
    """The objects passed to `load`. Each keyword has an object, a list, or a mapping by index."""

    def __init__(self, **arguments: object) -> None:
        self._objects: dict[str, dict[object, object]] = {}
        self._indexed_keywords = {
            name for name, value in arguments.items() if isinstance(value, Mapping)
        }
        for keyword, value in arguments.items():
            values = value if isinstance(value, list | tuple) else [value]
            pairs = value.items() if isinstance(value, Mapping) else enumerate(values)
            self._objects[keyword] = {
                key: argument for key, argument in pairs if argument is not None
            }
        self._resolved: dict[tuple[str, object], object] = {}  # by keyword and index
        # The number of objects resolved so far, by keyword, description and fingerprint.
        self._counts: dict[tuple[str, str, str | None], int] = defaultdict(int)
        self._hashes: dict[int, str] = {}
        self._reused_ids: set[int] = set()

    def get_original_space(self, space: object) -> object:
        return space

    def find_reference(self, value: object) -> Json | None:
        """Return the reference to a resolved `value`. Only the format 1 migration needs this."""
        for (keyword, index), resolved in self._resolved.items():
            if resolved is value:
                return {"own": keyword, "description": describe_user_object(value), "index": index}
        return None

    def resolve_reference(self, reference: Json) -> object:
        key = reference["own"], reference.get("index", f"unindexed {len(self._resolved)}")
        if key not in self._resolved:
            self._resolved[key] = self._match_reference(reference)
        return self._resolved[key]

    def check_usage(self, spaces: Sequence[object]) -> None:
        """Raise `InputError` for an unused argument, or one shared by two `Custom` models."""
        for keyword, objects in self._objects.items():
            used_objects = [value for (name, _), value in self._resolved.items() if name == keyword]
            for value in objects.values():
                is_used = any(value is other for other in self._resolved.values())
                if not is_used and not any(
                    self._is_equivalent(value, other) for other in used_objects
                ):
                    raise InputError(
                        f"This run does not use {keyword}={describe_user_object(value)}. load "
                        "accepts only the user-defined objects of the saved run, and changes no "
                        "setting. Remove the argument, or pass it to a new search."
                    )
        for object_id in self._reused_ids:
            models = [
                space
                for space in spaces
                if isinstance(space, Custom) and id(space.forecaster) == object_id
            ]
            if len(names := dict.fromkeys(model.name for model in models)) > 1:
                raise InputError(
                    f"The Custom models {', '.join(names)} each need a forecaster "
                    f"{describe_user_object(models[0].forecaster)}. Pass one for each, in the "
                    "order of spaces: load(path, estimator=[...])."
                )

    def _match_reference(self, reference: Json) -> object:
        """Return the argument that `reference` identifies, or raise `InputError`."""
        keyword, description = reference["own"], reference["description"]
        objects = self._objects.get(keyword, {})
        expected_hash = reference.get("fingerprint")
        if keyword in self._indexed_keywords and reference.get("index") in objects:
            return objects[reference["index"]]
        matches = [
            value for value in objects.values() if describe_user_object(value) == description
        ]
        if not matches:
            raise InputError(
                f"This run used a user-defined {keyword}, {description}, and code is never saved. "
                f"Pass the same one again, in Python: load(path, {keyword}=...)."
            )
        if expected_hash:
            matches = [value for value in matches if self._get_hash(value) == expected_hash]
        if not matches:
            raise InputError(
                f"This run used several user-defined objects named {description}, and none that "
                f"was passed has the code and settings of the one at index {reference['index']}. "
                "Pass them all. If their code has changed, number all your objects from 0, in the "
                f"order of spaces: load(path, {keyword}={{0: ..., 1: ...}})."
            )
        # Objects that the reference does not distinguish are matched in search order.
        match_index = self._counts[keyword, description, expected_hash]
        self._counts[keyword, description, expected_hash] += 1
        if match_index < len(matches):
            return matches[match_index]
        if not all(self._is_equivalent(matches[0], other) for other in matches[1:]):
            raise InputError(
                f"This run used more than {len(matches)} user-defined objects named {description}. "
                f"Pass one for each use, in the order of spaces: load(path, {keyword}=[...])."
            )
        if "index" not in reference:
            self._reused_ids.add(id(matches[0]))
        return matches[0]

    def _is_equivalent(self, first: object, second: object) -> bool:
        return describe_user_object(first) == describe_user_object(second) and (
            self._get_hash(first) == self._get_hash(second)
        )

    def _get_hash(self, value: object) -> str:
        if id(value) not in self._hashes:
            self._hashes[id(value)] = hash_object(value)
        return self._hashes[id(value)]


def list_user_objects(value: object) -> list[object]:
    """Return the distinct objects in `value` that are not plain data, in order of appearance."""
    return list({id(item): item for item in _walk_user_objects(value)}.values())


def _walk_user_objects(value: object) -> Iterator[object]:
    match value:
        case Custom():
            yield value.forecaster
        case KerasModel():
            yield value.build_model
        case Regression():
            yield from _walk_user_objects([value.estimator, value.params])
        case Mapping() | list() | tuple():
            for item in value.values() if isinstance(value, Mapping) else value:
                yield from _walk_user_objects(item)
        case None | str() | numbers.Real() | np.generic():
            pass
        case _:
            yield value


def hash_object(value: object) -> str:
    """Return a hash of `value` that ignores library versions, so that it survives an upgrade."""
    return compute_fingerprint(value, library_versions=False)[:16]
