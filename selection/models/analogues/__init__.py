"""The analogue family: kernel ridge regression of whole cycles, such as days of hourly values."""

from collections.abc import Sequence
from dataclasses import dataclass

from pandas.tseries.frequencies import to_offset

from search_spaces import Analogues
from selection.base.errors import InputError
from selection.features.calendar import compute_mean_step_days
from selection.features.window import Window
from selection.models.analogues.features import MAX_REGRESSORS
from selection.models.analogues.fitted import AnalogueFit
from selection.models.family import Defaults, Family, SearchContext, Tags
from selection.models.preprocessed import add_preprocessing
from selection.models.protocol import CandidateMetadata, Forecasts, LocalModel
from selection.models.refits import backtest_separately, map_over_windows

MIN_DEFAULT_DAYS = 56  # in the shortest training window of a default search
NOMINAL_PARAMETER_COUNT = 1_000  # Any statistical model wins a tie.


@dataclass(frozen=True)
class AnalogueCandidate:
    """The only candidate of the family. It has no settings."""

    family = "analogues"
    group = "analogues"


def is_enabled_by_default(context: SearchContext) -> bool:
    """Return whether the shortest season is a day. Daily data gain too little for the time."""
    step_days = compute_mean_step_days(to_offset(context.frequency)) if context.frequency else 0.0
    has_daily_season = bool(context.seasons) and round(context.seasons[0] * step_days, 6) == 1
    return has_daily_season and context.min_observation_count * step_days >= MIN_DEFAULT_DAYS


def propose_candidates(space: Analogues, context: SearchContext) -> list[AnalogueCandidate]:
    if not context.seasons:
        raise InputError(
            "Analogues needs a season, and this series has none. Pass season_length= "
            "(--season-length), or use Regression."
        )
    return [AnalogueCandidate()]


def backtest_analogues(
    candidates: Sequence[AnalogueCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    def describe_candidate(
        candidate: AnalogueCandidate, fitted: AnalogueFit | None
    ) -> CandidateMetadata:
        names = windows[0].known_names[:MAX_REGRESSORS] + windows[0].observed_names[:MAX_REGRESSORS]
        return CandidateMetadata("Analogues", NOMINAL_PARAMETER_COUNT, names, is_automatic=True)

    return backtest_separately(
        candidates,
        windows,
        fit_analogues,
        map_over_windows(AnalogueFit.predict_point),
        describe_candidate,
    )


def fit_analogues(candidate: AnalogueCandidate, window: Window) -> AnalogueFit:
    return AnalogueFit.from_window(window)


FAMILY = Family[Analogues, AnalogueCandidate](
    names=("analogues",),
    spaces=(Analogues,),
    defaults=Defaults(is_enabled=is_enabled_by_default),
    propose=propose_candidates,
    model=add_preprocessing(LocalModel(fit_analogues, backtest_analogues), estimates_known=True),
    tags=Tags(regressors=("known", "observed"), prior_weight=4),
    to_json=lambda candidate, codec: {},
    from_json=lambda saved, codec: AnalogueCandidate(),
)
