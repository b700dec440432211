"""Which requests are admitted, and whose texts the model takes next. Nothing here waits, or reads a clock.

Requests wait in three lanes by their size. Each lane is first come, first served, and the lanes that have work share
the model's time equally. So no size holds up another, and a request's wait is known when it arrives.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from ensemble_search.model.classifier import characters_read
from ensemble_search.model.dialogue import NO_STATE, DialogueState
from serve_app.http.schemas import MAX_TEXTS, TOO_BUSY, RefusalError

BATCH_TEXTS = 64
LANE_REQUESTS = 256
LANE_TEXTS = 15_000
PATIENCE = {1: 1.5, 100: 1.5, MAX_TEXTS: 15.0}
"""For each lane, the most texts in one of its requests, and the seconds in which it should be answered."""

# Work is counted in characters. Apart from its own, each text costs about as much as this many.
_TEXT_WORK = 30
# Some 16 sentences. Smaller batches waste the model, and so little waiting is never worth a refusal.
_LITTLE_WORK = 1500
_SLICE_SECONDS = 0.02
# The pace follows this much of the model's latest running time.
_HALF_LIFE_SECONDS = 0.5


class Ticket:
    """A request's place in a lane."""

    __slots__ = ("state", "texts", "waiting", "work")

    def __init__(self, texts: Sequence[str], state: DialogueState = NO_STATE) -> None:
        self.texts, self.state = texts, state
        self.work = sum(map(_work_of, texts))
        # Texts of a like length share a pass of the encoder.
        self.waiting = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        """The rows that the model has not taken yet. `work` is theirs."""


@dataclass(slots=True)
class _Lane:
    most_texts: int
    patience: float
    tickets: deque[Ticket] = field(default_factory=deque)
    texts: int = 0
    work: int = 0
    served: float = 0.0
    """The model's seconds that it has had, or has let pass."""


@dataclass(slots=True)
class Batch:
    """The texts of one call to the model."""

    lane: _Lane
    rows: dict[Ticket, list[int]] = field(default_factory=dict)
    work: int = 0


class Lanes:
    def __init__(self) -> None:
        self._lanes = [_Lane(*each) for each in PATIENCE.items()]
        # Sums that fade. They start from a guess, which the first batch outweighs.
        self._seconds, self._work = 0.002, 100.0

    def admit(self, ticket: Ticket, *, patient: bool = False) -> None:
        """Queue a request. It is refused if it would be late, unless it is `patient` or its lane is empty."""
        lane = self._lane_of(ticket)
        texts, work = lane.texts + len(ticket.texts), lane.work + ticket.work
        if lane.tickets and not patient:
            sharing = sum(bool(each.tickets) for each in self._lanes)
            late = work > max(_LITTLE_WORK, self._work_in(lane.patience / sharing))
            if late or len(lane.tickets) >= LANE_REQUESTS or texts > LANE_TEXTS:
                raise RefusalError(429, TOO_BUSY)
        lane.tickets.append(ticket)
        lane.texts, lane.work = texts, work

    def drop(self, ticket: Ticket) -> None:
        """Take a request's waiting texts out of its lane."""
        if ticket.waiting:
            lane = self._lane_of(ticket)
            lane.tickets.remove(ticket)
            lane.texts -= len(ticket.waiting)
            lane.work -= ticket.work

    def next_batch(self) -> Batch | None:
        """Take texts from the lane that has had least of the model's time. None if nothing waits."""
        lane = min((each for each in self._lanes if each.tickets), key=lambda each: each.served, default=None)
        if lane is None:
            return None
        for each in self._lanes:
            # An idle lane saves up no more than lets it go next.
            each.served = max(each.served, lane.served - _SLICE_SECONDS)
        # Single texts all go together. Larger requests are sliced, since a single text waits for the slice that runs.
        room = lane.work if lane.most_texts == 1 else max(_LITTLE_WORK, self._work_in(_SLICE_SECONDS))
        batch = Batch(lane)
        for _ in range(min(BATCH_TEXTS, lane.texts)):
            ticket = lane.tickets[0]
            row = ticket.waiting.pop()
            work = _work_of(ticket.texts[row])
            batch.rows.setdefault(ticket, []).append(row)
            batch.work += work
            ticket.work -= work
            lane.work -= work
            lane.texts -= 1
            if not ticket.waiting:
                lane.tickets.popleft()
            if batch.work >= room:
                break
        return batch

    def record(self, batch: Batch, seconds: float) -> None:
        """Charge a batch's time to its lane, and update the estimate of the model's pace."""
        batch.lane.served += seconds
        kept = 0.5 ** (seconds / _HALF_LIFE_SECONDS)
        self._seconds, self._work = kept * self._seconds + seconds, kept * self._work + batch.work

    def _work_in(self, seconds: float) -> float:
        """Estimate how much work the model does in this time."""
        return seconds * self._work / self._seconds

    def _lane_of(self, ticket: Ticket) -> _Lane:
        return next(lane for lane in self._lanes if len(ticket.texts) <= lane.most_texts)


def _work_of(text: str) -> int:
    return _TEXT_WORK + characters_read(text)
