"""The names, notes and leaderboard metadata of ARIMA candidates."""

from collections.abc import Sequence

from selection.features.transforms import format_transform_suffix
from selection.models.arima.candidates import ArimaCandidate, GridCandidate, SweepConfig
from selection.models.arima.grid_fit import GridFitResult
from selection.models.criteria import CRITERIA
from selection.models.protocol import CandidateMetadata, Choices

FACTOR_NAMES = ("AR", "seasonal AR", "MA", "seasonal MA")


def format_order_name(grid_fit: GridFitResult, row: int) -> str:
    """Return the name of `row`, such as "SARIMA(0,1,1)(0,1,1)[12]"."""
    (p, q, P, Q), has_constant = grid_fit.get_order_choice(row)
    structure = grid_fit.structure
    name = _format_orders(p, structure.d, q, P, structure.D, Q, structure.m)
    name += "".join(
        f" + Fourier({season}:{pair_count})" for season, pair_count in structure.harmonics
    )
    if grid_fit.config.regression:
        name += _format_regression_terms(grid_fit)
    return (
        name
        + f" with {structure.constant_name}" * has_constant
        + format_transform_suffix(grid_fit.config.transform)
    )


def format_grid_name(candidate: GridCandidate) -> str:
    """Return the name of `candidate`, such as "SARIMA average, d=1" or "ARIMA by AICc"."""
    config = candidate.config
    rule = "average" if candidate.is_average else f"by {CRITERIA[config.criterion]}"
    fixed_settings = "".join(f", {setting}" for setting in _list_fixed_settings(config))
    suffix = _format_regression_settings(config) + format_transform_suffix(config.transform)
    return f"{'S' * (config.m > 1)}ARIMA {rule}{fixed_settings}{suffix}"


def format_aic_group(grid_fit: GridFitResult) -> str:
    """Return the differencing, sample size and transform, within which likelihoods compare."""
    structure = grid_fit.structure
    seasonal = f" D=1[{structure.m}]" if structure.D else ""
    sample = f" n={grid_fit.estimates[0].observation_count}"
    return f"d={structure.d}{seasonal}{sample}{format_transform_suffix(grid_fit.config.transform)}"


def describe_unit_roots(grid_fit: GridFitResult) -> list[str]:
    """Return a note for each row that lists its factors with a root near the unit circle."""
    notes = {}
    masks = (grid_fit.has_unit_root @ [1, 2, 4, 8]).tolist()
    for mask in set(masks):
        factors = [name for bit, name in enumerate(FACTOR_NAMES) if mask >> bit & 1]
        notes[mask] = f"near a unit root: {', '.join(factors)}" if factors else ""
    return [notes[mask] for mask in masks]


def build_window_notes(grid_fit: GridFitResult, series_length: int) -> list[str]:
    """Return notes on dropped regressors, truncation of `series_length` steps and filled gaps."""
    structure, window, notes = grid_fit.structure, grid_fit.window, []
    names = [*window.known_names, *(term.name for term in structure.interventions)]
    if dropped := [name for i, name in enumerate(names) if i in structure.dropped_columns]:
        notes.append(f"dropped {', '.join(dropped)}: constant, collinear or erased by differencing")
    if len(grid_fit.window.y) < series_length:
        notes.append(f"estimated on the last {len(grid_fit.window.y):,} of {series_length:,} steps")
    if len(grid_fit.sample.filled_gaps):
        notes.append(f"gaps filled in: {len(grid_fit.sample.filled_gaps):,}")
    return notes


def build_metadata(
    candidates: Sequence[ArimaCandidate],
    grid_fit: GridFitResult,
    rows: Sequence[int],
    series_length: int,
) -> list[CandidateMetadata]:
    """Return the metadata of each of `candidates`.

    `rows` holds each candidate's row of `grid_fit`, which is the best row for a `GridCandidate`.
    """
    aic = grid_fit.compute_criterion("aic").tolist()
    parameter_counts = grid_fit.parameter_count.tolist()
    unit_root_notes = describe_unit_roots(grid_fit)
    group = format_aic_group(grid_fit)
    window_notes = build_window_notes(grid_fit, series_length)
    regressors = grid_fit.structure.get_known_names(grid_fit.window)
    all_metadata = []
    for candidate, row in zip(candidates, rows, strict=True):
        if isinstance(candidate, GridCandidate):
            best_order_note = (
                f"{'led by' if candidate.is_average else 'now'} {format_order_name(grid_fit, row)}"
            )
            note = "; ".join([best_order_note, *window_notes])
            # The grid's largest parameter count, so that a fixed order wins a tie.
            metadata = CandidateMetadata(
                format_grid_name(candidate),
                max(parameter_counts),
                regressors,
                note=note,
                is_automatic=candidate.is_average,
                is_short_seasonal=candidate.is_short_seasonal,
            )
        else:
            note = "; ".join(filter(None, [unit_root_notes[row], *window_notes]))
            is_constant_omitted = candidate.constant and not grid_fit.get_order_choice(row)[1]
            metadata = CandidateMetadata(
                format_order_name(grid_fit, row),
                parameter_counts[row],
                regressors,
                aic[row],
                group,
                note,
                "constant if legal" if is_constant_omitted else "",
            )
        all_metadata.append(metadata)
    return all_metadata


def list_choices(
    candidates: Sequence[ArimaCandidate], grid_fit: GridFitResult, rows: Sequence[int]
) -> list[Choices]:
    """Return the parts of each candidate's name that were selected on the window of `grid_fit`.

    `rows` is as in `build_metadata`. A `GridCandidate` has none, as its name states only its rule.
    """
    config, structure = grid_fit.config, grid_fit.structure
    selected = {"d": structure.d, "D": structure.D, "fourier": structure.harmonics}
    pairs = [
        (name, str(value)) for name, value in selected.items() if getattr(config, name) is None
    ]
    if space := config.regression:
        if space.regressors == "select":
            pairs.append(("regressors", str(structure.get_known_names(grid_fit.window))))
        if space.interventions == "detect":
            pairs.append(("interventions", str(structure.interventions)))
    without_constant, with_constant = (
        frozenset([*pairs, ("constant", str(has_constant))]) for has_constant in (False, True)
    )
    order_count = len(grid_fit.lattice.orders)
    return [
        frozenset()
        if type(candidate) is GridCandidate
        else (with_constant if row >= order_count else without_constant)
        for candidate, row in zip(candidates, rows, strict=True)
    ]


def build_unresolved_metadata(candidate: ArimaCandidate) -> CandidateMetadata:
    """Return the metadata of a `candidate` that failed before its differencing was selected."""
    if isinstance(candidate, GridCandidate):
        return CandidateMetadata(
            format_grid_name(candidate),
            0,
            is_automatic=candidate.is_average,
            is_short_seasonal=candidate.is_short_seasonal,
        )
    (p, q, P, Q), config = candidate.order, candidate.config
    d = "d" if config.d is None else config.d
    D = "D" if config.D is None else config.D
    name = _format_orders(p, d, q, P, D, Q, config.m) + " with constant" * bool(candidate.constant)
    return CandidateMetadata(name + format_transform_suffix(config.transform), 0)


def _format_orders(p: int, d: object, q: int, P: int, D: object, Q: int, m: int) -> str:
    return f"SARIMA({p},{d},{q})({P},{D},{Q})[{m}]" if P or D or Q else f"ARIMA({p},{d},{q})"


def _format_regression_terms(grid_fit: GridFitResult) -> str:
    """Return the suffix that lists the regressors and interventions in use, such as " + price"."""
    structure, window = grid_fit.structure, grid_fit.window
    names = structure.get_known_names(window)
    if grid_fit.sample.source.known_names and not names:
        names = ("no regressors",)
    interventions = (term.name for term in structure.get_interventions(window))
    return "".join(f" + {name}" for name in (*names, *interventions))


def _format_regression_settings(config: SweepConfig) -> str:
    """Return the suffix for the regression settings of `config`, such as ", lags 0/1"."""
    if (space := config.regression) is None:
        return ""
    parts = []
    if space.regressors == "select":
        parts.append("selected regressors")
    elif space.regressors != "all":
        parts.append(" + ".join(space.regressors) or "no regressors")
    if space.regressor_lags != (0,):
        parts.append(f"lags {'/'.join(map(str, space.regressor_lags))}")
    if space.interventions:
        parts.append(f"{'detected' if space.interventions == 'detect' else 'named'} interventions")
    return "".join(f", {part}" for part in parts)


def _list_fixed_settings(config: SweepConfig) -> list[str]:
    """Return the settings that `config` fixes, as strings such as "d=1"."""
    settings = {
        "d": config.d,
        "D": config.D if config.m > 1 else None,
        "fourier": config.fourier or None,
    }
    return [f"{name}={value}" for name, value in settings.items() if value is not None]
