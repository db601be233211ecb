"""Typed failures. Behavior depends on a failure's code and fold, never on its text."""

from enum import StrEnum
from typing import Any, NoReturn, Self

from selection.base.errors import InputError


class FailureCode(StrEnum):
    """The cause of a failure. The values are part of the saved format."""

    MODEL = "model"  # a model could not be fitted, or gave no finite forecast or score
    INPUT = "input"  # a series or its new rows could not be read, or cannot be backtested
    NO_VALUES = "no_values"  # every row of a series is blank
    TIME_LIMIT = "time_limit"
    NOT_SEARCHED = "not_searched"  # an update has a series that the search did not have


class NoValuesError(InputError):
    """Every row of a series is blank."""


class Failure(str):
    """Why a model or a series has no result. It is immutable, and compares and hashes as its text.

    It subclasses `str` because public mappings such as `Panel.failures` hold strings. The text is
    `message`, preceded by the one-based `fold` if the failure is specific to a fold.
    """

    code: FailureCode
    message: str
    fold: int | None

    def __new__(cls, code: FailureCode, message: str, fold: int | None = None) -> Self:
        failure = super().__new__(cls, message if fold is None else f"fold {fold}: {message}")
        vars(failure).update(code=code, message=message, fold=fold)
        return failure

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Cannot set {name!r}: a Failure is immutable.")

    def __reduce__(self) -> tuple[type[Self], tuple[FailureCode, str, int | None]]:
        return type(self), (self.code, self.message, self.fold)

    @classmethod
    def from_error(cls, error: Exception) -> Self:
        """Convert a caught exception. Any but an `InputError` gets the code `MODEL`."""
        code = FailureCode.INPUT if isinstance(error, InputError) else FailureCode.MODEL
        return cls(FailureCode.NO_VALUES if isinstance(error, NoValuesError) else code, str(error))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return cls(FailureCode(saved["code"]), saved["message"], saved["fold"])

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code.value, "message": self.message, "fold": self.fold}

    def with_fold(self, fold: int) -> Self:
        """Return a copy that is attributed to the one-based `fold`."""
        return type(self)(self.code, self.message, fold)
