"""Exports that Keras and PyTorch make on the spot, against the framework's own results.

Each test is skipped unless its framework is installed.
"""

import numpy as np
import pytest
from onnx_graphs import answers, assert_close, imported

# For each model: the shape of a sample, what a row is, and the layers.
KERAS = {
    "mlp": ((6,), "sample", lambda k: [
        k.Dense(8, "relu"), k.Dropout(0.2), k.Dense(7, "gelu"), k.BatchNormalization(), k.PReLU(),
        k.Dense(5, "celu"), k.Dense(3, "softmax"),
    ]),
    "cnn": ((9, 9, 2), "sample", lambda k: [
        k.Rescaling(0.5), k.Conv2D(4, 3, strides=2, padding="same"), k.BatchNormalization(),
        k.ReLU(), k.MaxPooling2D(padding="same"), k.ZeroPadding2D(), k.UpSampling2D(),
        k.SeparableConv2D(3, 2, activation="swish"), k.AveragePooling2D(3, padding="same"),
        k.Flatten(), k.Dense(3),
    ]),
    "conv1d": ((12, 3), "sample", lambda k: [
        k.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu"), k.MaxPooling1D(),
        k.Conv1D(4, 3, padding="same", activation="elu"), k.GlobalAveragePooling1D(), k.Dense(2),
    ]),
    "lstm": ((5, 3), "step", lambda k: [k.LSTM(4), k.Dense(2)]),
    "gru": ((5, 3), "step", lambda k: [k.GRU(4), k.Dense(2)]),
    "simple_rnn": ((5, 3), "step", lambda k: [k.SimpleRNN(4), k.Dense(2)]),
    "any_length": ((None, 3), "step", lambda k: [
        k.LSTM(4, return_sequences=True), k.SimpleRNN(4, return_sequences=True), k.Dense(3),
        k.GRU(4, reset_after=False),
    ]),
    "bidirectional": ((5, 3), "sample", lambda k: [
        k.Bidirectional(k.LSTM(4, return_sequences=True)), k.Bidirectional(k.GRU(3)), k.Dense(2),
    ]),
    "conv_then_recurrent": ((6, 3), "sample", lambda k: [
        k.Conv1D(3, 2), k.GRU(4), k.RepeatVector(3), k.LSTM(2, return_sequences=True), k.Dense(2),
    ]),
}  # fmt: skip


def check(server, path, row, x, expected):
    network = imported(server, path.parent, path.read_bytes())
    if row == "sample":
        actual = answers(network, x.reshape(len(x), -1))
    else:
        actual = []
        for sequence in x:
            actual.append(answers(network, sequence)[-1])
            network.reset()
    assert_close(np.asarray(actual), np.asarray(expected).reshape(len(x), -1))


@pytest.mark.parametrize(("exporter", "batch"), [("keras", None), ("tf2onnx", None), ("keras", 3)])
@pytest.mark.parametrize("name", KERAS)
def test_keras(server, tmp_path, name, exporter, batch):
    keras, tf, tf2onnx = map(pytest.importorskip, ["keras", "tensorflow", "tf2onnx"])
    shape, row, layers = KERAS[name]
    if batch and None in shape:
        pytest.skip("a fixed batch needs a fixed length")
    keras.utils.set_random_seed(1)
    rng, path = np.random.default_rng(1), tmp_path / "export.onnx"
    model = keras.Sequential([keras.Input(shape), *layers(keras.layers)])
    # Fresh biases are 0, which would hide their mistakes.
    model.set_weights([it + rng.uniform(0, 0.3, it.shape) for it in model.get_weights()])
    x = rng.normal(0, 1, (3, *(size or 7 for size in shape))).astype(np.float32)
    expected, signature = model(x), [tf.TensorSpec((batch, *shape), name="x")]
    if exporter == "keras":
        model.export(str(path), format="onnx", input_signature=signature, verbose=False)
    else:
        function = tf.function(lambda x: model(x))
        tf2onnx.convert.from_function(function, signature, output_path=str(path))
    check(server, path, "sample" if batch else row, x, expected)


TORCH = {
    "mlp": ((6,), "sample", lambda nn: [nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 3)]),
    "cnn": ((2, 8, 8), "sample", lambda nn: [
        nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(),
        nn.Linear(64, 3),
    ]),
    "lstm": ((5, 3), "step", lambda nn: [nn.LSTM(3, 4, batch_first=True), nn.Linear(4, 2)]),
    "gru": ((5, 3), "step", lambda nn: [nn.GRU(3, 4, batch_first=True), nn.Linear(4, 2)]),
}  # fmt: skip


@pytest.mark.parametrize("name", TORCH)
def test_pytorch(server, tmp_path, name):
    torch, _ = map(pytest.importorskip, ["torch", "onnxscript"])
    shape, row, layers = TORCH[name]

    class Model(torch.nn.Sequential):
        def forward(self, x):
            for layer in self:
                x = layer(x)[0][:, -1] if isinstance(layer, torch.nn.RNNBase) else layer(x)
            return x

    torch.manual_seed(1)
    model, x, path = (
        Model(*layers(torch.nn)).eval(),
        torch.randn(3, *shape),
        tmp_path / "export.onnx",
    )
    torch.onnx.export(model, (x[:1],), str(path))
    check(server, path, row, x.numpy(), model(x).detach().numpy())
