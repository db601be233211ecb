"""The library prints nothing, changes no global state, and imports only the backend in use."""

import json

import pytest

from selection.models.pretrained import hub

SCRIPT = """
import json, logging, os, random, sys, warnings
import numpy as np, pandas as pd

def get_global_state():
    root = logging.getLogger()
    return repr([warnings.filters, root.level, root.handlers, random.getstate(), np.geterr(),
                 np.random.get_state()[1].tolist(), os.listdir()])

initial_state = get_global_state()
from selection import Pretrained, Recurrent, search, select_order
y = 50 + 5 * np.sin(np.arange(60) * np.pi / 6) + np.random.default_rng(0).normal(size=60)
spaces = ["default", "sarima", "stl", "ets", "theta", "regression", "boosting", "intermittent"]
spaces += ["analogues"]
if sys.argv[1] == "networks":
    spaces = [Recurrent(cell=["rnn", "lstm"], units=4, lookback=6, epochs=2, trials=2)]
if sys.argv[1] == "pretrained":
    spaces = [Pretrained("amazon/chronos-bolt-tiny")]
result = search(y, 6, spaces=spaces, season_length=12, n_jobs=2)
for name in result.leaderboard.query("status == 'ok'").groupby("family")["model"].first():
    result.model(name).forecast(), result.model(name).summary()
orders = select_order(y, season_length=12)
orders.tests, orders.best.summary(), orders.best.to_statsmodels()
backends = sorted({"tensorflow", "torch"} & set(sys.modules))
print(json.dumps({"is_unchanged": get_global_state() == initial_state, "backends": backends}))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("models", "expected_backends"),
    [("statistical", []), ("networks", ["tensorflow"]), ("pretrained", ["torch"])],
)
def test_search_has_no_side_effects(python, models, expected_backends):
    if models == "pretrained":
        hub.load_pipeline("amazon/chronos-bolt-tiny")  # The first download prints a notice.
    process = python(SCRIPT, models)
    assert process.stderr == ""
    assert json.loads(process.stdout) == {"is_unchanged": True, "backends": expected_backends}
