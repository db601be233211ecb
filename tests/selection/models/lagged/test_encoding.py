from dataclasses import replace

import numpy as np
import pytest

from selection.base.errors import FitError
from selection.models.lagged.encoding import count_features, encode_training_window, encode_window
from tests.selection.models.lagged.cases import make_regression, make_seasonal_series, make_window

DIFFERENCES = [{"d": d, "D": D} for d in (0, 1) for D in (0, 1)]


@pytest.mark.parametrize("differences", DIFFERENCES)
def test_decoding_the_targets_recovers_the_series(differences):
    y = make_seasonal_series()
    encoded = encode_training_window(
        make_regression(transform="log", horizon=15, **differences), make_window(y)
    )
    origins = encoded.get_origins()[:-15]

    levels = encoded.decode_outputs(encoded.compute_targets(origins), origins)

    np.testing.assert_allclose(np.exp(levels), y[origins[:, None] + np.arange(15)], rtol=1e-5)


def test_targets_that_depend_on_a_gap_are_nan():
    y = make_seasonal_series()
    y[80] = np.nan
    encoded = encode_training_window(make_regression(horizon=3), make_window(y))

    missing = np.argwhere(np.isnan(encoded.compute_targets(np.arange(70, 90))))

    as_target, as_base = [(78, 2), (79, 1), (80, 0)], [(81, 0), (81, 1), (81, 2)]
    assert [(70 + row, lead) for row, lead in missing] == as_target + as_base


@pytest.mark.parametrize("differences", DIFFERENCES)
def test_input_gaps_are_flagged_and_forward_filled(differences):
    y, weather = make_seasonal_series(), make_seasonal_series(seed=1)
    y[78:81] = weather[75:81] = np.nan
    encoded = encode_training_window(
        make_regression(**differences), make_window(y, observed=weather)
    )
    y[81:], weather[81:] = y[81:] + 50, weather[81:] + 50

    changed = encode_window(encoded.encoding, make_window(y, observed=weather))

    np.testing.assert_array_equal(changed.features[:81], encoded.features[:81])
    assert encoded.features[77:81, encoded.encoding.history_column_count].tolist() == [0, 1, 1, 1]


def test_fourier_terms_follow_the_series_index():
    full = make_window(make_seasonal_series())
    truncated = replace(make_window(full.y[5:]), start=5)

    fourier_terms = [
        encode_training_window(make_regression(), training_window).features[-20:, -4:]
        for training_window in (full, truncated)
    ]

    np.testing.assert_allclose(*fourier_terms, atol=1e-12)


def test_feature_counts_match_the_encoded_window():
    data = make_window(
        make_seasonal_series(), known=np.eye(160, 2), observed=np.eye(160, 3), seasons=(2, 12, 100)
    )
    encoded = encode_training_window(make_regression(), data)

    widths = (
        encoded.features.shape[1],
        encoded.encoding.history_column_count,
        encoded.build_lead_inputs(encoded.get_origins()),
    )
    assert count_features(data) == (*widths[:2], widths[2].shape[-1])


@pytest.mark.parametrize(
    ("y", "settings", "reason"),
    [
        (
            make_seasonal_series(19),
            {},
            "lookback=12 needs 20 observations, and the training window has 19",
        ),
        (
            np.where(np.arange(160) % 2, make_seasonal_series(), np.nan),
            {},
            "gaps leave fewer than 2",
        ),
        (np.full(40, np.nan), {}, "no observations"),
        (make_seasonal_series() - 110, {"transform": "log"}, "above zero"),
    ],
)
def test_unusable_window_raises_fit_error(y, settings, reason):
    with pytest.raises(FitError, match=reason):
        encode_training_window(make_regression(**settings), make_window(y))


def test_auto_transform_is_log_only_for_positive_values():
    frames = [
        encode_training_window(
            make_regression(transform="auto"), make_window(make_seasonal_series() - x)
        )
        for x in (0, 110)
    ]

    assert [encoded.encoding.transform.power for encoded in frames] == [0, None]
