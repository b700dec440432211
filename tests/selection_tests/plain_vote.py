"""The paper's vote, written to be read. A ballot is a (label, confidence) pair."""

from collections import Counter


def plain_vote(ballots):
    label, count = Counter(label for label, _ in ballots).most_common(1)[0]
    if 2 * count <= len(ballots):
        label, _ = max(ballots, key=lambda ballot: ballot[1])  # of equals, max gives the first
    return label, max(confidence for each, confidence in ballots if each == label)
