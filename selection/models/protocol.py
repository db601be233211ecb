"""The model protocol: a family's candidates and models, and what they return."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.failures import Failure
from selection.features.transforms import IDENTITY, Transform
from selection.features.window import Window
from selection.models.prediction import Prediction
from selection.preprocessing.windows import AdjustedWindow

type Weights = Mapping[str, np.ndarray]  # the arrays that restore a trained model
# Pairs of a setting that is selected from the data and its value, such as ("d", "1").
type Choices = frozenset[tuple[str, str]]


class Candidate(Protocol):
    """One model configuration, as a frozen dataclass.

    Subclass this protocol to inherit the default `group`.
    """

    @property
    def family(self) -> str:
        """One of its family's `names`, shown in the leaderboard's `family` column."""

    @property
    def group(self) -> Hashable:
        """The key of the candidates that share work, which one `backtest` call receives."""
        return self.family


@runtime_checkable
class TunedCandidate(Candidate, Protocol):
    """A candidate that has a row in a result's `trials`."""

    @property
    def hyperparameters(self) -> Mapping[str, Any]:
        """The value of each setting that can be tuned, by name."""

    @property
    def is_partly_trained(self) -> bool:
        """Whether a tuner cut its training short. It is then ranked, but never recommended."""


@dataclass(frozen=True, slots=True)
class CandidateMetadata:
    """The leaderboard description of a candidate, as resolved on the full series.

    Attributes
    ----------
    name : str
        The model name on the leaderboard.
    parameter_count : int
        Number of estimated parameters. Between equal scores, the lower count ranks first.
    regressors : tuple of str, default ()
        Names of the regressors that the model uses.
    aic : float, default NaN
        Akaike's information criterion, if the model has a likelihood.
    aic_group : str, default ""
        AIC values are comparable only within one group.
    note : str, default ""
        Shown as the `reason` of a ranked row.
    qualifier : str, default ""
        Appended to `name` if another candidate resolves to the same name.
    is_automatic : bool, default False
        Whether the row represents its whole space in the ensemble.
    is_short_seasonal : bool, default False
        Whether it does so only when the season is observed for under two cycles.
    """

    name: str
    parameter_count: int
    regressors: tuple[str, ...] = ()
    aic: float = math.nan
    aic_group: str = ""
    note: str = ""
    qualifier: str = ""
    is_automatic: bool = False
    is_short_seasonal: bool = False


@dataclass(frozen=True, eq=False)
class Forecasts:
    """The point forecasts of several candidates from one window.

    Attributes
    ----------
    mean : numpy.ndarray of shape (candidates, horizon)
        Point forecasts on the original scale. A failed candidate's row is NaN.
    failures : mapping of int to Failure, default empty
        Failures by candidate index.
    metadata : sequence of CandidateMetadata, default ()
        At horizon 0, one entry for each candidate, including failed ones.
    choices : sequence of frozenset, default ()
        For each candidate, the (setting, value) pairs of its name that were selected on this
        window. A setting that has several values over the windows gives the row a suffix such as
        " [auto d]". Empty if no name depends on the data.
    is_preprocessed : bool, default False
        Whether the candidates received other values than those of the window.
    epoch_counts : mapping of int to int, default empty
        The epochs that each network was trained for, by candidate index.
    """

    mean: FloatArray
    failures: Mapping[int, Failure] = field(default_factory=dict)
    metadata: Sequence[CandidateMetadata] = ()
    choices: Sequence[Choices] = ()
    is_preprocessed: bool = False
    epoch_counts: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def from_failure(
        cls, window: Window, metadata: Sequence[CandidateMetadata], failure: Failure
    ) -> Forecasts:
        """Return the result in which every candidate has the same failure.

        Parameters
        ----------
        window : Window
            The window that could not be forecast.
        metadata : sequence of CandidateMetadata
            One entry for each candidate.
        failure : Failure
            The shared failure.

        Returns
        -------
        Forecasts
            NaN forecasts, with `failure` at every index.
        """
        mean = np.full((len(metadata), window.horizon), np.nan)
        return cls(mean, dict.fromkeys(range(len(metadata)), failure), metadata)

    @classmethod
    def from_points(cls, window: Window, points: Sequence[FloatArray | Failure]) -> Forecasts:
        """Stack the candidates' point forecasts.

        Parameters
        ----------
        window : Window
            The window that was forecast.
        points : sequence of numpy.ndarray or Failure
            Each candidate's forecast of shape (horizon,), or its failure.

        Returns
        -------
        Forecasts
            One row for each of `points`, without metadata.
        """
        failures = {row: point for row, point in enumerate(points) if isinstance(point, Failure)}
        missing = np.full(window.horizon, np.nan)
        return cls(
            np.array([missing if isinstance(outcome, Failure) else outcome for outcome in points]),
            failures,
        )


@dataclass(frozen=True, eq=False)
class TrainedPoints:
    """The result of a global model's `backtest`, if its candidates are trained in epochs.

    Attributes
    ----------
    points : sequence of sequence of numpy.ndarray or Failure
        Each candidate's point forecast or failure for each window.
    epoch_counts : mapping of int to int
        The epochs that each candidate was trained for, by candidate index.
    """

    points: Sequence[Sequence[FloatArray | Failure]]
    epoch_counts: Mapping[int, int]


class FittedModel(Protocol):
    """One candidate, fitted to one series.

    A subclass needs to define only `predict`. Any additional public member is exposed on the
    `Model` that a result returns.
    """

    def predict(self, known: FloatArray) -> Prediction:
        """Forecast the steps after the training window.

        Parameters
        ----------
        known : numpy.ndarray of shape (horizon, k)
            Future values of the known regressors. The row count sets the horizon; k may be 0.

        Returns
        -------
        Prediction
            The uncalibrated forecast.
        """

    @property
    def params(self) -> Mapping[str, Any]:
        """The estimated parameters, by name."""
        return {}

    @property
    def transform(self) -> Transform:
        """The transform that defines the scale of `residuals`."""
        return IDENTITY

    @property
    def residuals(self) -> FloatArray:
        """One-step errors, aligned with the end of the window, and NaN where undefined."""
        return np.empty(0)

    def summary(self) -> str:
        """Describe the fitted model.

        Returns
        -------
        str
            Plain text. By default, one line for each of `params`.
        """
        return "\n".join(f"{name}: {value}" for name, value in self.params.items())


class FittedGlobalModel(Protocol):
    """One candidate, trained on several series.

    It forecasts any of those series from any origin at or after the training cutoff.
    """

    def predict_windows(self, windows: Sequence[Window]) -> Sequence[Prediction | Failure]:
        """Forecast several windows, without further training.

        Parameters
        ----------
        windows : sequence of Window
            The windows to forecast, each for its `horizon`.

        Returns
        -------
        sequence of Prediction or Failure
            One entry for each window.
        """

    def fit(self, window: Window) -> FittedModel:
        """Bind the model to one series, without further training.

        Parameters
        ----------
        window : Window
            The history of the series.

        Returns
        -------
        FittedModel
            The model that forecasts from the end of `window`.

        Raises
        ------
        FitError
            If the model cannot forecast from `window`.
        """

    def get_weights(self) -> Weights:
        """Return the trained state.

        Returns
        -------
        mapping of str to numpy.ndarray
            The arrays that `GlobalModel.restore` takes.
        """


# For candidates of one group: estimate on the first window, and forecast from every window with
# those estimates. A candidate's result must not depend on the other candidates.
type LocalBacktest[R] = Callable[[Sequence[R], Sequence[Window]], list[Forecasts]]

# For candidates of one group: train on the first sequence of windows, and return each candidate's
# point forecast or failure for each window of the second. Raises `FitError`.
type GlobalBacktest[R] = Callable[
    [Sequence[R], Sequence[Window], Sequence[Window]],
    Sequence[Sequence[FloatArray | Failure]] | TrainedPoints,
]


@dataclass(frozen=True)
class LocalModel[R: Candidate]:
    """A model that is fitted to one series at a time.

    Attributes
    ----------
    fit : callable
        ``fit(candidate, window)`` returns a `FittedModel` for any horizon, or raises `FitError`.
    backtest : callable or None, default None
        ``backtest(candidates, windows)`` estimates one group's candidates on the first window,
        and returns one `Forecasts` for each window. A candidate's result must not depend on the
        other candidates. If None, `fit` runs on every window, and rows are named
        ``str(candidate)``.
    is_slow : bool, default False
        Whether one fit takes long enough to justify a separate task or process.
    get_weights : callable or None, default None
        ``get_weights(fitted_model)`` returns the arrays to save.
    restore : callable or None, default None
        ``restore(candidate, window, weights)`` returns the fitted model without training. With
        both of these functions, a saved run keeps the weights instead of refitting.
    fit_block : callable or None, default None
        ``fit_block(candidate, windows)`` returns the fitted model whose estimates `backtest` uses
        on each window. If None, that is the fit of the first window.
    preprocess : callable or None, default None
        ``preprocess(windows)`` returns the adjusted window that `backtest` uses in place of each
        window. If None, the model does not adjust the data.
    """

    fit: Callable[[R, Window], FittedModel]
    backtest: LocalBacktest[R] | None = None
    is_slow: bool = False
    get_weights: Callable[[Any], Weights] | None = None
    restore: Callable[[R, Window, Weights], FittedModel] | None = None
    fit_block: Callable[[R, Sequence[Window]], list[FittedModel]] | None = None
    preprocess: Callable[[Sequence[Window]], list[AdjustedWindow]] | None = None


@dataclass(frozen=True)
class GlobalModel[R: Candidate]:
    """A model that is trained across series. A single series is a panel of one.

    Attributes
    ----------
    fit : callable
        ``fit(candidate, windows)`` returns a `FittedGlobalModel`, or raises `FitError`. The
        windows have one frequency, and none ends after the training cutoff.
    restore : callable
        ``restore(candidate, weights)`` returns the model that had these `weights`.
    backtest : callable or None, default None
        ``backtest(candidates, training_windows, windows)`` returns each candidate's point
        forecast or failure for each of `windows`. If None, `fit` runs for each candidate.
    describe : callable, optional
        ``describe(candidate, window)`` returns the `CandidateMetadata`. By default, rows are
        named ``str(candidate)``.
    is_trainable : bool, default True
        False for a pretrained model, which is global only so that it runs in batches.
    preprocess : callable or None, default None
        ``preprocess(candidate, window)`` returns the adjusted window that the model forecasts
        from. If None, the model does not adjust the data.
    """

    fit: Callable[[R, Sequence[Window]], FittedGlobalModel]
    restore: Callable[[R, Weights], FittedGlobalModel]
    backtest: GlobalBacktest[R] | None = None
    describe: Callable[[R, Window], CandidateMetadata] = lambda candidate, window: (
        CandidateMetadata(str(candidate), 0)
    )
    is_trainable: bool = True
    preprocess: Callable[[R, Window], AdjustedWindow] | None = None


type Model[R: Candidate] = LocalModel[R] | GlobalModel[R]
