"""The rewriter verifies each pass, and assumes nothing of an operator that it does not know."""

import pytest

from tests.support.graphs import mlp
from tflm_gen.errors import CheckFailed
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.rewriter import rewrite, rule


def test_a_rule_that_breaks_the_graph_is_caught():
    @rule("SOFTMAX")
    def of_another_shape(b, op):
        return b.clone(op, b.reshape(op.source, (-1, 1)))

    with pytest.raises(CheckFailed, match="a rewrite broke the graph"):
        rewrite(mlp("float32"), [of_another_shape], once=True)


def test_an_unknown_operator_has_no_trait():
    assert not any(map(Operator("NEW", [], []).has, Trait))


def test_a_rule_for_a_mistyped_operator_is_an_error():
    with pytest.raises(AssertionError):
        rule("SOFT_MAX")
