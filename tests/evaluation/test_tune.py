import pytest
import yaml
from matplotlib.image import imread

from tests.evaluation.streams import as_json, run, saved, scored_as, stream, write_transparent_spec
from tflm_gen.api import Recording, load_spec
from tflm_gen.frontend.editing import with_keys
from tflm_gen.verify.recognizer import Recognizer

GESTURES = [(0, 0, 0.93, 6), (1, 1, 0.93, 6)] * 4


def tuned(folder, bursts, decision=(), limit=0):
    spec = write_transparent_spec(folder, decision)
    data = saved(spec, stream(bursts))
    found = as_json("tune", spec, data, "--max-false-per-hour", limit, "--write")
    written = as_json("eval", spec, data)
    assert {key: written[key] for key in found["after"]} == found["after"]
    assert yaml.safe_load(spec.read_text())["decision"] == found["decision"]
    return found["decision"], (written["hits"], written["false_triggers"])


@pytest.mark.parametrize("keys", [{}, {"clear_window": True}], ids=["holding", "clearing"])
def test_it_finds_a_narrow_gap_in_confidence(keys, tmp_path):
    decision, result = tuned(
        tmp_path, [*GESTURES, (None, 0, 0.915, 20), (None, 1, 0.915, 20)], keys
    )
    assert (decision["min_confidence"] in (0.92, 0.93), result) == (True, (8, 0))


def test_it_outvotes_brief_false_triggers(tmp_path):
    decision, result = tuned(tmp_path, [*GESTURES, (None, 0, 0.999, 4), (None, 1, 0.999, 4)])
    assert (decision["vote"]["need"] + decision.get("average", 1) > 5, result) == (True, (8, 0))


def test_each_gesture_may_get_its_own_confidence(tmp_path):
    bursts = [(0, 0, 0.97, 6), (1, 1, 0.65, 6), (None, 0, 0.88, 20), (None, 1, 0.55, 20)]
    decision, result = tuned(tmp_path, bursts)
    assert (len(decision["label_confidence"]), result) == (1, (2, 0))


def test_a_cooldown_hides_a_gesture_s_tail(tmp_path):
    spec = write_transparent_spec(tmp_path)
    recording = stream([(0, 0, 0.9, 6)] * 4)
    for span in recording.spans:
        recording.values[span.end : span.end + 6] = scored_as(1, 0.9, 6)
    data = saved(spec, recording, stream([(1, 1, 0.9, 6)] * 4))
    found = as_json("tune", spec, data, "--max-false-per-hour", 0)
    assert (found["decision"]["cooldown_ms"] >= 1000, found["after"]["hits"]) == (True, 8)


def test_single_takes_leave_the_vote_alone(tmp_path):
    spec = write_transparent_spec(tmp_path)
    takes = [Recording("circle", scored_as(0, 0.95, 1))] * 5
    found = as_json(
        "tune",
        spec,
        saved(spec, *takes, stream([(None, 0, 0.85, 2)] * 3)),
        "--max-false-per-hour",
        0,
    )
    assert (found["decision"]["vote"], found["after"]["hits"]) == ({"need": 2, "of": 3}, 5)
    assert any("stay as they are" in warning for warning in found["warnings"])


def test_a_gesture_that_the_limit_costs_is_named(tmp_path):
    spec = write_transparent_spec(tmp_path)
    result = run(
        "tune",
        spec,
        saved(spec, stream([*GESTURES, (None, 0, 0.99, 40)])),
        "--max-false-per-hour",
        0,
    )
    assert "costs 'circle' most of its hits, leaving 0 of 4" in result.stderr


def test_seconds_of_recordings_set_no_hourly_limit(tmp_path):
    spec = write_transparent_spec(tmp_path)
    assert (
        run("tune", spec, saved(spec, stream(GESTURES)), "--max-false-per-hour", 5).exit_code == 2
    )


def test_the_check_does_not_cost_hits_that_the_spec_had(tmp_path):
    spec = write_transparent_spec(tmp_path)
    for odd in "abc":
        own = {x: (0, 0, 0.6 if x == odd else 0.93, 6) for x in "abc"}
        people = (stream([*GESTURES * 2, own[x], (None, 0, 0.7, 20)], person=x) for x in "abc")
        found = as_json("tune", spec, saved(spec, *people, folder=odd))
        assert found["after"]["hits"] == found["before"]["hits"] == 51


def test_a_looser_limit_buys_hits(tmp_path):
    bursts = [*GESTURES, (0, 0, 0.6, 6), (None, 0, 0.7, 20)]
    assert tuned(tmp_path, bursts, limit=100)[1] == (9, 1)


def test_a_decision_that_nothing_beats_stays(tmp_path):
    spec = write_transparent_spec(tmp_path, {"vote": {"need": 3, "of": 4}, "min_confidence": 0.777})
    text = spec.read_text()
    result = run("tune", spec, saved(spec, stream(GESTURES)), "--write", "--plots", tmp_path)
    assert (spec.read_text(), "has this decision already" in result.stderr) == (text, True)
    assert yaml.safe_load(result.stdout.rpartition("\n\n")[2]) == {
        "decision": yaml.safe_load(text)["decision"]
    }
    assert imread(tmp_path / "trade-off.png").std() > 0.02


def test_the_model_sees_each_window_once(tmp_path, monkeypatch):
    spec, recording, counts = write_transparent_spec(tmp_path), stream(GESTURES), []
    real = Recognizer.probabilities
    monkeypatch.setattr(
        Recognizer, "probabilities", lambda r, x: counts.append(len(x)) or real(r, x)
    )
    as_json("tune", spec, saved(spec, recording))
    assert sum(counts) == len(recording.values)


def test_the_choice_is_checked_on_people_who_had_no_part_in_it(tmp_path):
    spec = write_transparent_spec(tmp_path)
    bursts = [*GESTURES * 2, (None, 0, 0.7, 20)]
    data = saved(spec, *(stream(bursts, person=name) for name in "aabbcc"))
    found = as_json("tune", spec, data, "--max-false-per-hour", 0)
    assert (found["held_out"]["hits"], found["held_out"]["false_triggers"]) == (32, 0)


def test_a_choice_that_fails_its_check_is_made_again(tmp_path):
    spec, texts = write_transparent_spec(tmp_path), []
    for odd in "abc":
        people = (stream([*GESTURES * 2, (None, 2 * (x != odd), 0.8, 20)], person=x) for x in "abc")
        arguments = "tune", spec, saved(spec, *people, folder=odd), "--max-false-per-hour", 0
        assert as_json(*arguments)["after"]["false_triggers"] == 0
        texts.append(run(*arguments).stdout)
    assert sum("chosen without them" in text for text in texts) == 1


@pytest.mark.parametrize(
    ("recording", "status", "message"),
    [
        (Recording("circle", scored_as(0, 0.9, 30)), 2, "cannot show a rate"),
        (stream([(None, 0, 0.9, 5)]), 2, "no gesture to catch"),
        (stream([(0, 0, 0.9, 5), (None, 0, 0.99, 40)]), 1, "No decision catches a gesture"),
    ],
)
def test_what_the_recordings_cannot_answer(recording, status, message, tmp_path):
    spec = write_transparent_spec(tmp_path)
    text = spec.read_text()
    result = run("tune", spec, saved(spec, recording), "--max-false-per-hour", 0, "--write")
    assert (result.exit_code, message in result.stderr, spec.read_text()) == (status, True, text)


KEYS = {"decision": {"min_confidence": 0.9, "vote": {"need": 3}}}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "\ufeffa: é # 1\ndecision:   # 2\n    min_confidence:  .5 # 3\n    vote:\n"
            "      need: 2 # 4\n      of: 3\n# 5\nb: 1\n",
            "\ufeffa: é # 1\ndecision:   # 2\n    min_confidence:  0.9 # 3\n    vote:\n"
            "      need: 3 # 4\n      of: 3\n# 5\nb: 1\n",
        ),
        (
            "decision:\n  background:\n  - x # 1\n\n# 2\nb: 1",
            "decision:\n  background:\n  - x # 1\n  min_confidence: 0.9\n"
            "  vote: {need: 3}\n\n# 2\nb: 1",
        ),
        (
            "decision: {vote: {}, x: [y],}  # 1\n",
            "decision: {vote: {need: 3}, x: [y], min_confidence: 0.9,}  # 1\n",
        ),
        (
            "decision: # 1\n#  vote: 2\n",
            "decision: {min_confidence: 0.9, vote: {need: 3}} # 1\n#  vote: 2\n",
        ),
        (
            "b: 1\na: 1 # 1",
            "b: 1\na: 1 # 1\ndecision:\n  min_confidence: 0.9\n  vote: {need: 3}",
        ),
    ],
)
def test_writing_changes_only_the_values(before, after, end):
    assert with_keys(before.replace("\n", end), KEYS) == after.replace("\n", end)


def test_labels_stay_text_in_the_written_spec(tmp_path):
    labels = {"no": 0.9, "a: {b}, #c": 0.8, "7": 0.7}
    spec = write_transparent_spec(tmp_path, {"background": []}, labels=list(labels))
    spec.write_text(with_keys(spec.read_text(), {"decision": {"label_confidence": labels}}))
    assert load_spec(spec).decision.label_confidence == labels


def test_a_value_that_an_alias_shares_is_left_alone(tmp_path):
    spec = write_transparent_spec(tmp_path, budget={"ram_kb": "RAM"})
    text = spec.read_text().replace("RAM", "&share 0.5").replace("ence: 0.5", "ence: *share")
    spec.write_text(text)
    data = saved(spec, stream([*GESTURES, (None, 0, 0.8, 20), (None, 1, 0.8, 20)]))
    result = run("tune", spec, data, "--max-false-per-hour", 0, "--write")
    assert (result.exit_code, "aliases" in result.stderr, spec.read_text()) == (2, True, text)
