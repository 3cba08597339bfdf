"""Float models of the usual shapes for a motion sensor, with seeded weights."""

import numpy as np

from tests.support.graphs import Net


def classified(net, x):
    return net.finish(net.softmax(net.dense(net.reduce("MEAN", x, (1, 2)), 4)))


def wand(filters=8, first="RELU", second="RELU"):
    net = Net((1, 1, 200, 3))
    x = net.pool(net.op(first, net.conv(net.input, filters, (1, 5))), (1, 4))
    x = net.pool(net.op(second, net.conv(x, 16, (1, 5))), (1, 4))
    x = net.dense(net.reduce("MEAN", x, (1, 2)), 32, "RELU")
    return net.finish(net.softmax(net.dense(x, 3)))


def temporal():
    net = Net((1, 1, 64, 6))
    x = net.conv(net.input, 16, (1, 1))
    for dilation in (1, 2, 4):
        y = x
        for _ in range(2):
            y = net.op("PAD", y, [[0, 0], [0, 0], [2 * dilation, 0], [0, 0]])
            y = net.conv(y, 16, (1, 3), dilation=(1, dilation), padding="VALID", activation="RELU")
        x = net.binary("ADD", x, y, "RELU")
    return classified(net, x)


def small_recurrent():
    """With no pool, nearly all of its time goes to the steps."""
    net = Net((1, 1, 100, 3))
    x = net.conv(net.binary("MUL", net.input, np.float32(0.01)), 8, (1, 3), activation="RELU")
    x = net.recurrent(net.reshape(x, (1, 100, 8)), "gru", 8)
    return net.finish(net.softmax(net.dense(x, 4)))


def recurrent(units=16):
    net = Net((1, 1, 100, 6))
    x = net.pool(net.conv(net.input, 16, (1, 5), activation="RELU"), (1, 2))
    x = net.recurrent(net.reshape(x, (1, 50, 16)), "gru", units)
    return net.finish(net.softmax(net.dense(x, 4)))


def separable():
    net = Net((1, 1, 128, 6))
    x = net.input
    for taps in (5, 3):
        x = net.conv(net.depthwise(x, (1, taps)), 16, (1, 1), activation="RELU")
    return classified(net, x)


def relu(net, x):
    return net.op("RELU", x)


def elu(net, x):
    return net.op("ELU", x)


def swish(net, x):
    return net.op("MUL", x, net.op("LOGISTIC", x))


def layer_norm(net, x):
    mean = net.reduce("MEAN", x, (3,), True)
    variance = net.reduce("MEAN", net.op("SQUARED_DIFFERENCE", x, mean), (3,), True)
    x = net.op("MUL", net.op("SUB", x, mean), net.op("RSQRT", net.binary("ADD", variance, 1e-3)))
    return relu(net, _scaled_and_shifted(net, x))


def relu_then_batch_norm(net, x):
    return _scaled_and_shifted(net, relu(net, x))


def _scaled_and_shifted(net, x):
    scale = np.abs(1 + net.random.normal(size=x.shape[3]) / 4)
    return net.binary("ADD", net.binary("MUL", x, scale), x.shape[3:])


def stack(filters, taps, activation=relu):
    """Convolutions of a gyroscope's readings, scaled so that no activation saturates."""
    net = Net((1, 1, 128, 3))
    x = net.binary("MUL", net.input, np.float32(0.01))
    for count in filters:
        x = activation(net, net.conv(x, count, (1, taps)))
    return classified(net, x)
