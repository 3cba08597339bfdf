"""The `decision` section: how scores become events."""

from typing import Annotated

from pydantic import Field

from tflm_gen.frontend.section import ONE_OR_MORE, Label, Milliseconds, Positive, Section, Share
from tflm_gen.reference.scores import Scores

MOST_VOTES = 64
"""Windows in a vote, or in a mean."""


class Vote(Section):
    need: int = Field(ge=1, le=MOST_VOTES)
    """How many windows must agree."""
    of: int = Field(ge=1, le=MOST_VOTES)
    """Among how many of the latest."""

    @property
    def release(self) -> int:
        """How many windows in a row must not vote for a gesture before it is over.

        That takes as many windows as starting one does, and leaves too few of its old votes to
        start it again.
        """
        return max(self.need, self.of - self.need + 1)


class Wake(Section):
    label: Label
    """The gesture that must come before any other counts."""
    timeout_ms: Milliseconds = 20_000
    """Go back to sleep after this long without an event."""


class DecisionSettings(Section):
    scores: Scores | None = None
    """What the model gives. Logits get a softmax first. By default, as its graph shows."""
    average: int = Field(default=1, ge=1, le=MOST_VOTES)
    """Decide on the mean probabilities of this many of the latest windows."""
    min_confidence: Share = 0.8
    """The least probability at which a window votes for its top label."""
    label_confidence: dict[Label, Share] = Field(default_factory=dict)
    """`min_confidence` for single labels."""
    max_entropy: Positive | None = None
    """A window whose entropy, in nats, is above this does not vote."""
    vote: Vote | None = None
    """By default two of three sliding windows. With `average`, or for takes, one window."""
    label_votes: dict[Label, Annotated[int, Field(ge=1, le=MOST_VOTES)]] = Field(
        default_factory=dict
    )
    """In place of `vote`, for single labels: how many windows in a row must agree."""
    clear_window: bool = False
    """After an event, forget the window's samples and the votes, as at the start."""
    background: Annotated[tuple[Label, ...], ONE_OR_MORE] = ()
    """Labels that never raise an event."""
    cooldown_ms: Milliseconds = 0
    """The least time between two events."""
    repeat_ms: dict[Label, Milliseconds] = Field(default_factory=dict)
    """For labels that repeat while held, the time between their events."""
    wake: Wake | None = None
    """Ignore gestures until a wake gesture."""


class DecisionKeys(Section):
    decision: DecisionSettings = Field(default_factory=DecisionSettings)
    """How scores become events."""
