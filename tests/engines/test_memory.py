import pytest
from hypothesis import given
from hypothesis import strategies as st

from tflm_gen.backends.memory import Buffer, MemoryPlan, Overlap, first_fit, plan_memory
from tflm_gen.backends.memory_check import check_plan


def chain(sizes, **overlap):
    buffers = [Buffer(sizes[0], 0, 1)]
    for step, size in enumerate(sizes[1:], 1):
        overlaps = (Overlap(buffers[-1], **overlap),) if overlap else ()
        buffers.append(Buffer(size, step, step + 1, overlaps=overlaps))
    return buffers


@st.composite
def buffer_lists(draw):
    buffers = []
    for step in range(draw(st.integers(0, 12))):
        overlaps = tuple(
            Overlap(source, draw(st.integers(0, 20)), draw(st.booleans()))
            for source in buffers[-2:]
            if draw(st.booleans())
        )
        size, lifetime = draw(st.integers(0, 64)), draw(st.integers(0, 3))
        alignment = draw(st.sampled_from([1, 4, 16]))
        buffers.append(Buffer(size, step, step + lifetime, alignment, overlaps))
    return buffers


@given(buffer_lists())
def test_no_step_overwrites_what_a_later_step_reads(buffers):
    plan = plan_memory(buffers)
    owners = [None] * plan.size
    for buffer in buffers:
        start = plan.offsets[buffer]
        assert start % buffer.alignment == 0
        for owner in set(owners[start : start + buffer.size]) - {None}:
            permitted = owner in [overlap.input for overlap in buffer.overlaps]
            assert owner.last < buffer.first + permitted
        owners[start : start + buffer.size] = [buffer] * buffer.size
    assert len(owners) == plan.size


def test_a_chain_needs_its_largest_pair():
    assert plan_memory(chain([40, 100, 60, 80, 80, 20])).size == 160


def test_steps_in_place_need_one_buffer():
    assert plan_memory(chain([100] * 5, exact=True)).size == 100


def test_a_lead_costs_only_its_own_bytes():
    assert plan_memory(chain([400, 400, 200], lead=16)).size == 400 + 2 * 16


def test_an_input_that_is_read_later_is_never_overlapped():
    source = Buffer(64, 0, 2)
    assert plan_memory([source, Buffer(64, 1, 2, overlaps=(Overlap(source),))]).size == 128


def test_thousands_of_buffers():
    assert plan_memory(chain([64] * 3000)).size == 128


def test_first_fit_fills_the_gap_between_fixed_buffers():
    low, high, loose = Buffer(16, 0, 1), Buffer(16, 0, 1), Buffer(16, 1, 1)
    assert first_fit([loose], {low: 0, high: 32}).offsets[loose] == 16


@pytest.mark.parametrize(
    ("input_at", "output_at", "size"),
    [(4, 0, 99), (0, 8, 99), (8, 0, 39), (10, 0, 99), (4, -4, 99)],
    ids=["short lead", "output behind", "outside", "misaligned", "negative"],
)
def test_the_checker_rejects_unsound_plans(input_at, output_at, size):
    buffers = source, output = chain([32, 32], lead=8)
    check_plan(buffers, MemoryPlan({source: 8, output: 0}, 40))
    with pytest.raises(AssertionError):
        check_plan(buffers, MemoryPlan({source: input_at, output: output_at}, size))


def test_thousands_of_buffers_that_are_live_at_once():
    assert plan_memory([Buffer(16, step, 3000) for step in range(3000)]).size == 16 * 3000
