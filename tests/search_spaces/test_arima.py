"""The ARIMA, ETS and Theta search spaces."""

import dataclasses
import pickle

import pytest

from search_spaces import Arima, Ets, InputError, Sarima, StlArima, Theta


def test_default_grid_has_the_96_orders_of_auto_arima():
    orders = Sarima().list_orders()
    assert len(orders) == 96
    assert max(map(sum, orders)) == 5


def test_explicit_orders_ignore_the_default_limits():
    assert Sarima(10, 2, 8, 2, 0, 2).list_orders() == [(10, 8, 2, 2)]
    assert (3, 3, 2, 2) in Sarima(p=range(4), q=range(4)).list_orders((1, 1, 2, 2))


def test_max_order_limits_every_order():
    assert max(map(sum, Sarima(p=range(4), q=range(4), max_order=2).list_orders())) == 2


@pytest.mark.parametrize("space", [Sarima(p=[2, 1]), Arima(10, 0, 0), StlArima(), Ets(), Theta()])
def test_spaces_are_immutable_hashable_and_picklable(space):
    assert pickle.loads(pickle.dumps(space)) == dataclasses.replace(space) == space
    assert hash(dataclasses.replace(space)) == hash(space)
    with pytest.raises(dataclasses.FrozenInstanceError):
        space.transform = None


@pytest.mark.parametrize(
    ("create_space", "message"),
    [
        (lambda: Sarima(max_p=3), r"p=range\(4\)"),
        (lambda: Arima(order=(1, 1, 1)), "p=1, d=1, q=1"),
        (lambda: Sarima(transfrom="log"), "Did you mean transform"),
        (lambda: Sarima(p=[]), "p is empty"),
        (lambda: Sarima(p=-1), "from 0 to 200; got -1"),
        (lambda: Sarima(p=1.5), "must be an integer"),
        (lambda: Sarima(p=range(10**9)), "1,000,000,000"),
        (lambda: Sarima(p=range(60), q=range(60)), "32,400"),
        (lambda: Sarima(p=3, q=3, max_order=5), "leaves no order"),
        (lambda: Sarima(d=1, D=1, constant=True), r"d\+D <= 1"),
        (lambda: Sarima(transform="sqrt"), "'log', 'boxcox'"),
        (lambda: StlArima(seasonal_window=8), "Use 9"),
        (lambda: Ets(trend="M"), "'N', 'A', 'Ad'"),
    ],
)
def test_invalid_settings_are_rejected_with_a_hint(create_space, message):
    with pytest.raises(InputError, match=message):
        create_space()
