"""Build functions for `KerasModel`. Importing this module does not import TensorFlow."""

from selection.models.neural import backend


def build_dense(hp, input_shape, horizon, known_shape):
    """Return an uncompiled model of the lags and, if there are any, the future regressors."""
    keras = backend.import_keras()
    inputs = [keras.Input(shape) for shape in (input_shape, known_shape) if shape]
    features = keras.ops.concatenate([keras.layers.Flatten()(part) for part in inputs], axis=1)
    hidden = keras.layers.Dense(hp.Choice("units", [4, 8]), "tanh")(features)
    outputs = keras.layers.Dense(horizon, kernel_initializer="zeros")(hidden)
    return keras.Model(inputs if known_shape else inputs[0], outputs)


def build_sequential(input_shape, *layers):
    keras = backend.import_keras()
    return keras.Sequential([keras.Input(input_shape), *layers])
