import pytest


@pytest.fixture(scope="session")
def keras():
    pytest.importorskip("tensorflow", reason="converting needs the `tensorflow` extra")
    from tflm_gen.commands.conversion.framework import keras

    return keras


@pytest.fixture(scope="session")
def keras_2(keras):
    from tflm_gen.commands.conversion.framework import keras_2

    return keras_2()
