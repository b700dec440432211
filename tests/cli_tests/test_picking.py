"""Which texts `review` takes for doubtful."""

import numpy as np

from ensemble_search.traffic.guesses import LogGuesses
from ensemble_search.traffic.picking import margin_as_served


def test_a_surely_rejected_text_is_less_doubtful_than_one_at_the_threshold_or_between_two_intents():
    familiarity, margin = np.linspace(0, 1, 100), np.where(np.arange(100) % 90 == 0, 0.0, 0.9)
    guesses = LogGuesses(["a"] * 100, np.ones(100), familiarity, margin, familiarity < 0.4, np.eye(100))
    served = margin_as_served(guesses)
    assert max(served[40], served[90]) < 0.1 and min(served[0], served[91]) > 0.8
