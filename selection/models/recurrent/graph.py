"""Construction of a network's Keras layers and model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from selection.models.neural import backend
from selection.models.neural.batching import Float32Array
from selection.models.recurrent.layout import (
    HEAD_UNITS,
    QUANTILE_LEVELS,
    REGRESSOR_UNITS,
    Architecture,
)


@dataclass(frozen=True)
class NetworkLayers:
    """The Keras layers of one architecture."""

    encoders: list[Any]
    decoder: Any  # None unless the head is "decoder"
    hidden: Any  # None unless the head is "quantiles"
    output: Any
    regressor_layers: list[Any]  # known regressors to outputs; empty without any

    @property
    def variables(self) -> list[Any]:
        """The trainable variables, in the order of the packed weight vector."""
        layers = [*self.encoders, self.decoder, self.hidden, self.output, *self.regressor_layers]
        return [weight for layer in layers if layer for weight in layer.trainable_variables]

    @property
    def is_bidirectional(self) -> bool:
        return hasattr(self.encoders[0], "backward_layer")

    def run_decoder(self, decoder_inputs: Any, state: list[Any]) -> Any:
        return self.output(self.decoder(decoder_inputs, initial_state=state))

    def apply_head(
        self, context: Any, state: Sequence[Any], lead_inputs: Any, run_decoder: Callable[..., Any]
    ) -> Any:
        """Return the outputs (batch, leads) or (batch, leads, QUANTILE_LEVELS).

        `context` and `state` are the top encoder's final output and state. `run_decoder` is
        `self.run_decoder` or an equivalent function.
        """
        keras = backend.import_keras()
        if self.hidden:
            return self.output(self.hidden(_repeat_context(context, lead_inputs)))
        if self.decoder:
            decoder_inputs = _repeat_context(context, lead_inputs)
            outputs = keras.ops.squeeze(run_decoder(decoder_inputs, list(state)), -1)
        else:
            outputs = self.output(context)
        if self.regressor_layers:
            hidden, projection = self.regressor_layers
            effect = projection(keras.ops.concatenate([lead_inputs, hidden(lead_inputs)], axis=-1))
            outputs = outputs + keras.ops.squeeze(effect, -1)
        return outputs


def _repeat_context(context: Any, lead_inputs: Any) -> Any:
    """Return `context` repeated for each lead and concatenated with `lead_inputs`."""
    keras = backend.import_keras()
    repeated = keras.layers.RepeatVector(lead_inputs.shape[1], dtype="float32")(context)
    return (
        keras.ops.concatenate([repeated, lead_inputs], axis=-1)
        if lead_inputs.shape[2]
        else repeated
    )


def build_keras_model(
    architecture: Architecture, dropout: float = 0, stateful: bool = False
) -> tuple[Any, NetworkLayers]:
    """Return a Keras model with zero weights, and its layers.

    Its inputs are the lags (batch, time, features) and, if any, the known regressors (batch, leads,
    lead inputs).
    """
    keras, tf = backend.import_keras(), backend.import_tensorflow()
    with backend.preserve_random_state(), tf.device("CPU"):
        layers = _create_layers(architecture, stateful)
        batch_size = 1 if stateful else None
        lags = keras.Input((None, architecture.lag_input_count), batch_size, "float32", name="lags")
        lead_inputs = keras.Input(
            (architecture.leads, architecture.lead_input_count), batch_size, "float32", name="known"
        )
        values = lags
        for encoder in layers.encoders:
            values, *state = encoder(values)
            if layers.is_bidirectional:  # The forward states precede the backward ones.
                count = architecture.state_count
                state = [keras.ops.concatenate(state[i::count], axis=-1) for i in range(count)]
            if dropout:
                noise_shape = (None, 1, None) if encoder.return_sequences else None
                values = keras.layers.Dropout(dropout, noise_shape, dtype="float32")(values)
        outputs = layers.apply_head(values, state, lead_inputs, layers.run_decoder)
        return keras.Model(
            [lags, lead_inputs] if architecture.lead_input_count else lags, outputs
        ), layers


def export_keras_model(
    architecture: Architecture, weights: Sequence[Float32Array], dropout: float, stateful: bool
) -> Any:
    """Return a Keras model of `architecture` that holds `weights`."""
    model, layers = build_keras_model(architecture, dropout, stateful)
    for variable, weight in zip(layers.variables, weights, strict=True):
        variable.assign(weight)
    return model


def _create_layers(architecture: Architecture, stateful: bool) -> NetworkLayers:
    keras_layers = backend.import_keras().layers
    zero_init = {"kernel_initializer": "zeros", "dtype": "float32"}

    def create_recurrent_layer(units: int, **settings: bool) -> Any:
        layer_type = {
            "rnn": keras_layers.SimpleRNN,
            "lstm": keras_layers.LSTM,
            "gru": keras_layers.GRU,
        }[architecture.cell]
        return layer_type(
            units,
            architecture.activation,
            recurrent_initializer="zeros",
            **zero_init,
            **settings,
        )

    encoders = [
        create_recurrent_layer(
            architecture.units,
            return_sequences=depth < architecture.layers,
            return_state=True,
            stateful=stateful,
        )
        for depth in range(1, architecture.layers + 1)
    ]
    if architecture.direction_count == 2:
        encoders = [keras_layers.Bidirectional(layer, dtype="float32") for layer in encoders]
    if architecture.head == "quantiles":
        hidden = keras_layers.Dense(HEAD_UNITS, "relu", **zero_init)
        output = keras_layers.Dense(len(QUANTILE_LEVELS), **zero_init)
        return NetworkLayers(encoders, None, hidden, output, [])
    regressor_layers = [
        keras_layers.Dense(REGRESSOR_UNITS, "tanh", **zero_init),
        keras_layers.Dense(1, use_bias=False, **zero_init),
    ]
    decoder, output = None, keras_layers.Dense(architecture.leads, **zero_init)
    if architecture.head == "decoder":
        decoder = create_recurrent_layer(architecture.width, return_sequences=True)
        output = keras_layers.TimeDistributed(keras_layers.Dense(1, **zero_init), dtype="float32")
    return NetworkLayers(
        encoders, decoder, None, output, regressor_layers if architecture.lead_input_count else []
    )
