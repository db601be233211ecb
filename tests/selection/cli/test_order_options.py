"""The regressor, intervention and transform options of `sweepcast orders`."""

import json

from tests.selection.models.arima.test_regression_terms import simulate_regression

AR1 = ("--p", 1, "--d", 0, "--q", 0, "--P", 0, "--D", 0, "--Q", 0)


def test_selected_terms_and_named_interventions_are_printed(sweepcast, tmp_path):
    simulate_regression(n=120).to_csv(tmp_path / "data.csv")
    output = sweepcast(
        *("orders", "data.csv", "--target", "y", "--known", "price,spend", "--criterion", "bic"),
        *("--regressors", "select", "--regressor-lags", "0-2", *AR1),
        *("--interventions", "2003-07=pulse, 2005-01=level_shift"),
    )
    text = " ".join(output.out.split())
    assert "Best: ARIMA(1,0,0) + price + spend[t-2] + pulse[2003-07-01] + level_shift[2005" in text
    assert "Regressors, by how much each lowers the best BIC" in text
    assert "d=0 was requested, so KPSS did not select it." in text


def test_transform_takes_a_lambda(sweepcast, sales):
    report = json.loads(sweepcast("orders", sales, *AR1, "--transform", "0.5", "--json").out)
    assert report["best"].endswith("Box-Cox(0.5)")


def test_intervention_without_a_kind_is_refused(sweepcast, sales):
    output = sweepcast("orders", sales, "--interventions", "2018-03", status=2)
    assert "--interventions takes detect, or times and kinds" in output.err
