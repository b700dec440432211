"""Admission and turn-taking, against a simulated model and clock."""

from contextlib import suppress
from itertools import count

import pytest

from serve_app.http.lanes import BATCH_TEXTS, LANE_REQUESTS, LANE_TEXTS, Lanes, Ticket
from serve_app.http.schemas import MAX_TEXT_CHARACTERS, MAX_TEXTS, RefusalError

SENTENCE = "x" * 60


class Simulation:
    """Its model takes `pace` seconds for a sentence, and as long again for each call. Its costs are not the lanes'."""

    def __init__(self, pace):
        self.pace, self.now, self.lanes = pace, 0.0, Lanes()
        self.sent, self.waits = {}, {}
        self.send(100)
        self.finish()
        self.waits.clear()

    def send(self, size, text=SENTENCE, at=None):
        with suppress(RefusalError):
            self.lanes.admit(ticket := Ticket([text] * size))
            self.sent[ticket] = self.now if at is None else at
            return ticket

    def fill(self, size, text=SENTENCE):
        return next(admitted for admitted in count() if not self.send(size, text))

    def step(self):
        if batch := self.lanes.next_batch():
            lengths = [min(len(ticket.texts[row]), 1000) for ticket, rows in batch.rows.items() for row in rows]
            seconds = self.pace * (1 + sum(20 + length for length in lengths) / 80)
            self.now += seconds
            self.lanes.record(batch, seconds)
            for ticket in batch.rows:
                if not ticket.waiting:
                    self.waits.setdefault(len(ticket.texts), []).append(self.now - self.sent.pop(ticket))
        return batch

    def finish(self):
        while self.step():
            pass

    def flood(self, sizes, seconds):
        """Ten times the capacity in each size."""
        due, end = dict.fromkeys(sizes, self.now), self.now + seconds
        while self.now < end:
            for size in sizes:
                while due[size] <= self.now:
                    self.send(size, at=due[size])
                    due[size] += size * self.pace / 10
            if not self.step():
                self.now = min(due.values())


@pytest.mark.parametrize("size", [1, 100, MAX_TEXTS])
def test_an_idle_server_admits_anything_however_slow_its_model(size):
    server = Simulation(pace=10)
    assert server.send(size, "x" * MAX_TEXT_CHARACTERS)
    assert not server.send(size, "x" * MAX_TEXT_CHARACTERS)
    server.finish()
    assert server.send(size, "x" * MAX_TEXT_CHARACTERS)


@pytest.mark.parametrize("pace", [0.002, 0.01])
@pytest.mark.parametrize("sizes", [(1,), (10,), (100,), (1, 100), (2, 100, 1000), (1, 100, 1000)], ids=str)
def test_under_tenfold_overload_those_admitted_are_answered_soon_and_no_lane_starves(pace, sizes):
    server = Simulation(pace)
    server.flood(sizes, seconds=4000 * pace)
    assert sum(size * len(waits) for size, waits in server.waits.items()) > 0.6 * 4000
    server.finish()
    assert max(wait for size, waits in server.waits.items() if size <= 100 for wait in waits) < 5
    assert max(server.waits[sizes[0]]) > 0.3


def test_less_is_admitted_of_longer_texts_of_a_slower_model_and_beside_other_lanes():
    assert Simulation(0.001).fill(10) == pytest.approx(150, rel=0.1)
    assert Simulation(0.001).fill(10, "x" * 780) == pytest.approx(15, rel=0.15)
    assert Simulation(0.01).fill(10) == pytest.approx(15, rel=0.1)
    sharing = Simulation(0.001)
    sharing.send(1000)
    assert sharing.fill(10) == pytest.approx(75, rel=0.1)


def test_all_of_a_long_text_counts_as_work():
    admitted = [Simulation(0.001).fill(1, "x" * length) for length in (MAX_TEXT_CHARACTERS, 5000, 1000)]
    assert 4 * admitted[0] < admitted[1] < admitted[2] / 4


def test_the_pace_recovers_from_a_stall_and_a_few_texts_get_in_meanwhile():
    server = Simulation(0.001)
    server.pace = 60
    server.send(1)
    server.finish()
    server.pace = 0.001
    assert 10 < server.fill(1) < 20
    server.flood([100], seconds=8)
    server.finish()
    assert server.fill(10) > 110


def test_a_single_text_waits_for_one_slice_of_the_batches():
    server = Simulation(0.001)
    assert server.send(1000) and server.send(1000) and server.fill(100)
    for _ in range(50):
        started = server.now
        server.step()
        server.send(1, at=started)
        server.step()
    assert len(server.waits[1]) == 50
    assert max(server.waits[1]) < 0.03


def test_a_flood_of_single_texts_leaves_a_large_batch_half_of_the_model():
    server = Simulation(0.001)
    server.flood([1], seconds=1)
    server.send(1000)
    server.flood([1], seconds=3)
    assert server.waits[1000] == [pytest.approx(2, rel=0.15)]


def test_a_quick_model_is_bounded_by_counts():
    assert Simulation(1e-6).fill(1) == LANE_REQUESTS
    server = Simulation(1e-6)
    assert server.fill(MAX_TEXTS) == LANE_TEXTS // MAX_TEXTS
    assert [len(rows) for rows in server.step().rows.values()] == [BATCH_TEXTS]


def test_a_dropped_request_frees_its_room():
    server = Simulation(0.01)
    begun, kept = server.send(1000), server.send(200)
    server.step()
    assert not server.send(1000)
    server.lanes.drop(begun)
    assert server.send(1000)
    assert list(server.step().rows) == [kept]
