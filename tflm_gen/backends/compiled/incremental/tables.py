"""Deduplicates the constant tables that incremental steps have in common with the whole model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import (
    Argument,
    Fields,
    ParameterStruct,
    Place,
    ShapeStruct,
    Step,
    Table,
)


def share_tables(step: Step, others: Sequence[Step]) -> None:
    """Points `step` at the equal tables of `others`. Raises Unsupported if weights have none.

    Tables are paired by role and order, so that values which are equal by chance never change the
    generated logic.
    """
    own, theirs = _tables([step]), _tables(others)
    twins = {
        table: twin
        for role, tables in own.items()
        for table, twin in zip(tables, theirs.get(role, ()), strict=False)
        if table.values.dtype == twin.values.dtype
        and np.array_equal(table.values.ravel(), twin.values.ravel(), equal_nan=True)
    }
    if not all(table in twins for table in own.get("weights", ())):
        raise Unsupported("its weights would be stored twice")
    step.calls = tuple(
        replace(call, arguments=tuple(_redirected(each, twins) for each in call.arguments))
        for call in step.calls
    )


def _tables(steps: Sequence[Step]) -> dict[str, list[Table]]:
    by_role: dict[str, list[Table]] = {}
    for memory in (memory for step in steps for memory in step.memories()):
        if isinstance(memory, Table):
            by_role.setdefault(memory.role, []).append(memory)
    return by_role


def _redirected(argument: Argument, twins: Mapping[Table, Table]) -> Argument:
    if isinstance(argument, Place) and isinstance(argument.memory, Table):
        return replace(argument, memory=twins.get(argument.memory, argument.memory))
    if isinstance(argument, tuple):
        return tuple(_redirected(each, twins) for each in argument)
    if isinstance(argument, ShapeStruct | ParameterStruct | Fields):
        argument.fields = {name: _redirected(each, twins) for name, each in argument.fields.items()}
    return argument
