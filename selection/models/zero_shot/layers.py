"""The standard layers of the network, each looked up by the name of its weights."""

from collections.abc import Mapping
from dataclasses import dataclass

from selection.models.zero_shot.backend import NumpyBackend, Tensor

ATTENTION_HEAD_WIDTH = 32
MASKED_LOGIT = -1e4
MAX_TOKENS = 168  # Position and lag tables have a row for each offset from -168 to 167.


@dataclass(frozen=True, eq=False)
class Layers:
    """The network's weights, and the backend that applies them."""

    weights: Mapping[str, Tensor]
    backend: NumpyBackend

    def apply_linear(self, name: str, inputs: Tensor) -> Tensor:
        """Apply the linear layer `name`, with its bias if it has one."""
        outputs = self.backend.apply_linear(inputs, self.weights[f"{name}.weight"])
        bias = self.weights.get(f"{name}.bias")
        return outputs if bias is None else outputs + bias

    def apply_mlp(self, name: str, inputs: Tensor) -> Tensor:
        """Apply the two-layer ReLU perceptron `name`."""
        hidden = self.backend.apply_relu(self.apply_linear(f"{name}.hidden", inputs))
        return self.apply_linear(f"{name}.output", hidden)

    def apply_rms_norm(self, state: Tensor) -> Tensor:
        """Divide each token of `state` by its root mean square."""
        return state / self.backend.xp.sqrt((state * state).mean(axis=-1, keepdims=True) + 1e-6)

    def project_to_heads(self, name: str, inputs: Tensor, projection_count: int) -> Tensor:
        """Apply the linear layer `name`, and return (projection_count, B, heads, T, width)."""
        shape = (*inputs.shape[:2], projection_count, -1, ATTENTION_HEAD_WIDTH)
        outputs = self.apply_linear(name, inputs).reshape(shape)
        return self.backend.xp.moveaxis(outputs, (2, 3), (0, 2))

    def get_lag_bias(self, name: str, lags: Tensor) -> Tensor:
        """Return the learned attention bias (heads, T, T) for the token offsets `lags` (T, T)."""
        # Unlike an index of the last axis alone, this gives a C-contiguous result in numpy.
        return 4 * self.backend.xp.stack([row[lags + MAX_TOKENS] for row in self.weights[name]])

    def apply_transformer_block(
        self, name: str, state: Tensor, attention_bias: Tensor, first_token: int = 0
    ) -> Tensor:
        """Apply a pre-norm transformer block with a squared ReLU to `state` (B, T, width).

        Only the tokens from `first_token` on are updated and returned.
        """
        query, key, value = self.project_to_heads(f"{name}.qkv", self.apply_rms_norm(state), 3)
        state = state[:, first_token:]
        attended = self.backend.apply_attention(
            query[:, :, first_token:], key, value, attention_bias[:, :, first_token:]
        )
        attended = attended.swapaxes(1, 2).reshape(state.shape)
        state = state + self.apply_linear(f"{name}.projection", attended)
        expanded = self.apply_linear(f"{name}.expansion", self.apply_rms_norm(state))
        hidden = self.backend.apply_squared_relu(expanded)
        return state + self.apply_linear(f"{name}.contraction", hidden)
