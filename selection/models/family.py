"""The declaration of a model family: its spaces, defaults, tuner and saved form.

A family proposes candidates and fits them. The evaluator owns folds, refits, parallelism, scoring
and the handling of failures.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Protocol

from selection.models.protocol import Candidate, GlobalModel, LocalModel, Model

type Json = dict[str, Any]


@dataclass(frozen=True)
class SearchContext:
    """The properties of the data from which a family sets its defaults.

    No value in a test period may change an earlier forecast through these fields. A global model
    receives the sizes of the panel's median series.

    Attributes
    ----------
    horizon : int
        Maximum number of steps that a fold forecasts.
    seasons : tuple of int
        Seasonal periods in steps, ascending.
    min_observation_count : int
        Observations in the shortest training window.
    series_length : int
        Length of the full series, including gaps.
    seed : int
        The search's random seed.
    is_positive : bool, default True
        Whether the first training window is above zero and not sparse.
    is_sparse : bool, default False
        Whether at least one training window is sparse.
    nonzero_fraction : float, default 1.0
        Fraction of nonzero values in the first training window, after any launch.
    regressor_count : int, default 0
        Known and observed columns, after encoding.
    series_count : int, default 1
        Series that are searched together.
    frequency : str or None, default None
        The pandas frequency code, such as "D". None for an integer index.
    automatic_only : bool, default False
        Whether a default grid should propose only its automatic candidates.
    known_count : int, default 0
        The known columns among `regressor_count`.
    """

    horizon: int
    seasons: tuple[int, ...]
    min_observation_count: int
    series_length: int
    seed: int
    is_positive: bool = True
    is_sparse: bool = False
    nonzero_fraction: float = 1.0
    regressor_count: int = 0
    series_count: int = 1
    frequency: str | None = None
    automatic_only: bool = False
    known_count: int = 0


class Codec(Protocol):
    """A converter between settings and JSON. User-defined objects are saved as references."""

    def dump(self, value: object) -> Any:
        """Convert a value to JSON data.

        Parameters
        ----------
        value : object
            A scalar, date, container, search space or user-defined object of the search.

        Returns
        -------
        object
            Data that `json.dumps` accepts.

        Raises
        ------
        InputError
            If the type of `value` cannot be saved.
        """

    def load(self, value: Any) -> Any:
        """Convert JSON data back to a value.

        Parameters
        ----------
        value : object
            A result of `dump`.

        Returns
        -------
        object
            The value that was passed to `dump`.

        Raises
        ------
        InputError
            If `value` refers to a user-defined object that was not passed to `load`.
        """


@dataclass(frozen=True)
class StateSchema:
    """The header of saved fitted state. State saved under another schema is refitted.

    Attributes
    ----------
    version : int, default 1
        Increment it when the saved arrays or the meaning of a feature change.
    feature_names : tuple of str, default ()
        Names of the inputs or groups of inputs, in order.
    weights_hash : str, default ""
        Hash of any pretrained weights that the state depends on.
    """

    version: int = 1
    feature_names: tuple[str, ...] = ()
    weights_hash: str = ""


# Backtests a batch, and returns each candidate's score: lower is better, and NaN is a failure.
type Evaluate = Callable[[Sequence[Candidate]], list[float]]


@dataclass(frozen=True)
class Tuner[S]:
    """A source of candidates that proposes in rounds, using the scores of earlier rounds.

    Attributes
    ----------
    run : callable
        ``run(space, context, evaluate)`` performs the search. ``evaluate(candidates)``
        backtests a batch and returns its scores: lower is better, and NaN is a failure.
    count_trials : callable
        ``count_trials(space, context)`` estimates the number of candidates. It runs before any
        backtest, and raises `InputError` if the space does not suit the data.
    """

    run: Callable[[S, SearchContext, Evaluate], None]
    count_trials: Callable[[S, SearchContext], int]


@dataclass(frozen=True)
class Defaults[S]:
    """The spaces that a family's name selects, and whether "default" includes them.

    Attributes
    ----------
    get_spaces : callable or None, default None
        ``get_spaces(name, context)`` returns the spaces for one of the family's names. If None,
        the first space type is constructed without arguments.
    is_enabled : callable, optional
        ``is_enabled(context)`` returns whether a default search includes the family. By
        default, it never does.
    """

    get_spaces: Callable[[str, SearchContext], Sequence[S]] | None = None
    is_enabled: Callable[[SearchContext], bool] = lambda context: False


@dataclass(frozen=True, kw_only=True)
class Tags:
    """The capabilities and requirements of a family.

    Attributes
    ----------
    regressors : tuple of {"known", "observed"}, default ()
        The kinds of regressor that its models use.
    is_sparse_only : bool, default False
        Whether it joins other families in the ensemble only on sparse, erratic series.
    prior_weight : float, default 1
        The weight of each of its spaces in the ensemble before any backtest.
    supports_short_season : bool, default False
        Whether a local model can use a season that was observed for under two cycles. If not, it
        leaves the ensemble on such a series.
    extra : tuple of str, default ()
        The name of the package extra that installs it, followed by the modules that it imports.
    """

    regressors: tuple[Literal["known", "observed"], ...] = ()
    is_sparse_only: bool = False
    prior_weight: float = 1
    supports_short_season: bool = False
    extra: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Family[S, R: Candidate]:
    """A model family, with spaces of type `S` and candidates of type `R`.

    Attributes
    ----------
    names : tuple of str
        Its names on the leaderboard and in `spaces`.
    spaces : tuple of type
        Its search space types, which are frozen dataclasses.
    propose : callable or Tuner
        ``propose(space, context)`` returns the candidates. A `Tuner` proposes them in rounds.
    model : LocalModel, GlobalModel or callable
        The model. A family with both kinds gives a function that selects one for a space or
        a candidate.
    candidate_type : type or None, default None
        The candidates' dataclass, which is saved field by field. Required unless both
        `to_json` and `from_json` are given.
    defaults : Defaults or None, default Defaults()
        The spaces that a name selects. If None, `spaces` does not accept the family's names.
    tags : Tags, default Tags()
        Its capabilities and requirements.
    resolve_space : callable, optional
        ``resolve_space(space_or_name, is_panel)`` returns the space or name to search and save.
        It runs before any backtest, and raises `InputError` if the space cannot run here. By
        default, it returns its first argument.
    to_json : callable or None, default None
        ``to_json(candidate, codec)`` returns the candidate as a JSON object.
    from_json : callable or None, default None
        ``from_json(saved, codec)`` is the inverse of `to_json`.
    get_state_schema : callable, optional
        ``get_state_schema(candidate)`` returns the `StateSchema` of its saved fitted state. By
        default, that is version 1.

    Raises
    ------
    TypeError
        If neither `candidate_type` nor both JSON converters are given.

    Examples
    --------
    A family that forecasts the last value:

    >>> @dataclass(frozen=True)
    ... class LastValueSpace:
    ...     pass
    >>> @dataclass(frozen=True)
    ... class LastValueCandidate(Candidate):
    ...     family = "last_value"
    >>> @dataclass(frozen=True)
    ... class FittedLastValue(FittedModel):
    ...     value: float
    ...
    ...     def predict(self, known):
    ...         return Prediction(np.full(len(known), self.value))
    >>> family = Family(
    ...     names=("last_value",),
    ...     spaces=(LastValueSpace,),
    ...     candidate_type=LastValueCandidate,
    ...     propose=lambda space, context: [LastValueCandidate()],
    ...     model=LocalModel(lambda candidate, window: FittedLastValue(window.y[-1])),
    ... )
    >>> window = Window(np.arange(4.0), np.empty((6, 0)), np.empty((4, 0)), (), (), (), 2)
    >>> family.model.fit(LastValueCandidate(), window).predict(np.empty((2, 0))).point
    array([3., 3.])
    """

    names: tuple[str, ...]
    spaces: tuple[type[S], ...]
    propose: Callable[[S, SearchContext], Sequence[R]] | Tuner[S]
    model: Model[R] | Callable[[S | R], Model[R]]
    candidate_type: type[R] | None = None

    defaults: Defaults[S] | None = Defaults()
    tags: Tags = Tags()
    resolve_space: Callable[[S | str, bool], S | str] = lambda space, is_panel: space
    to_json: Callable[[R, Codec], Json] | None = None
    from_json: Callable[[Json, Codec], R] | None = None
    get_state_schema: Callable[[R], StateSchema] = lambda candidate: StateSchema()

    def __post_init__(self) -> None:
        if not (self.candidate_type or (self.to_json and self.from_json)):
            raise TypeError(
                f"Family {self.names} needs candidate_type, or both to_json and from_json."
            )

    def get_model(self, space_or_candidate: S | R) -> Model[R]:
        """Select the model for a candidate, or for all the candidates of a space.

        Parameters
        ----------
        space_or_candidate : object
            A space or a candidate of this family.

        Returns
        -------
        LocalModel or GlobalModel
            The model that fits it.
        """
        if isinstance(self.model, LocalModel | GlobalModel):
            return self.model
        return self.model(space_or_candidate)

    def get_default_spaces(self, name: str, context: SearchContext) -> Sequence[S]:
        """Return the spaces that a family name selects.

        Parameters
        ----------
        name : str
            One of `names`.
        context : SearchContext
            The properties of the data.

        Returns
        -------
        sequence
            The spaces. It is empty if `defaults` is None.
        """
        if self.defaults is None:
            return ()
        get_spaces = self.defaults.get_spaces
        return get_spaces(name, context) if get_spaces else [self.spaces[0]()]

    def dump_candidate(self, candidate: R, codec: Codec) -> Json:
        """Convert a candidate to JSON.

        Parameters
        ----------
        candidate : Candidate
            A candidate of this family.
        codec : Codec
            The converter for field values.

        Returns
        -------
        dict
            The result of `to_json`, or else the candidate's dataclass fields.
        """
        if self.to_json:
            return self.to_json(candidate, codec)
        return dump_fields(candidate, codec)

    def load_candidate(self, saved: Json, codec: Codec) -> R:
        """Convert JSON back to a candidate.

        Parameters
        ----------
        saved : dict
            A result of `dump_candidate`.
        codec : Codec
            The converter for field values.

        Returns
        -------
        Candidate
            The candidate that was saved.
        """
        if self.from_json:
            return self.from_json(saved, codec)
        assert self.candidate_type
        return self.candidate_type(**{name: codec.load(value) for name, value in saved.items()})


def dump_fields(instance: Any, codec: Codec) -> Json:
    """Return the constructor parameters of the dataclass `instance` as JSON."""
    names = (spec.name for spec in fields(instance) if spec.init)
    return {name: codec.dump(getattr(instance, name)) for name in names}
