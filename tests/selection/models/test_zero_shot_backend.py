"""The numpy backend's optimized operations against their definitions."""

import numpy as np
from scipy.special import softmax

from selection.models.zero_shot.backend import NumpyBackend
from selection.models.zero_shot.inference import load_layers
from selection.models.zero_shot.layers import MASKED_LOGIT


def test_asinh_matches_numpy_at_every_magnitude():
    magnitudes = np.logspace(-12, 12, 200, dtype=np.float32)
    values = np.concatenate([-magnitudes, np.zeros(1, np.float32), magnitudes])
    actual = NumpyBackend().apply_asinh(values)
    np.testing.assert_allclose(actual, np.asinh(values.astype(float)), rtol=1e-6, atol=3e-7)


def test_attention_matches_its_formula_with_masked_keys():
    query, key, value = np.random.default_rng(0).normal(size=(3, 2, 4, 9, 16)).astype(np.float32)
    bias = np.triu(np.full((9, 9), MASKED_LOGIT, np.float32), 1)
    expected = softmax(query @ key.mT / 4 + bias, axis=-1) @ value
    actual = NumpyBackend().apply_attention(query, key, value, bias)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_first_token_selects_from_the_full_transformer_block():
    layers, rng = load_layers(), np.random.default_rng(0)
    state = rng.normal(size=(2, 9, layers.weights["position_embedding"].shape[1]))
    bias = rng.normal(size=(2, 1, 9, 9))
    expected = layers.apply_transformer_block("blocks.7", state, bias)[:, 6:]
    actual = layers.apply_transformer_block("blocks.7", state, bias, first_token=6)
    np.testing.assert_allclose(actual, expected, atol=1e-9)
