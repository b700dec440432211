"""The selecting stage: the members that give the intents, and then the taggers that find the entities."""

from dataclasses import dataclass

from ensemble_search.data.messages import quote, some
from ensemble_search.planning.plan import Plan
from ensemble_search.selection.entities.judge import KnownRows
from ensemble_search.selection.entities.taggers import TaggerChoice, choose_taggers
from ensemble_search.selection.held_out import HeldOut
from ensemble_search.selection.intents.choice import ChosenPolicy, HeldOutAnswers, choose, held_out_answers
from ensemble_search.selection.intents.exhaustive import Scorer
from ensemble_search.selection.intents.votes import VoteScores, score_votes


@dataclass(frozen=True)
class Selection:
    votes: VoteScores
    """The paper's vote on the select rows, for every subset of the architectures."""
    intents: ChosenPolicy
    entities: TaggerChoice | None
    """None if the search is not for entities."""
    answers: HeldOutAnswers

    @property
    def winners(self) -> set[str]:
        """The members and taggers that ship, and the best single member, which the report compares them with."""
        taggers = self.entities.weights if self.entities else ()
        return {*self.intents.policy.members, self.intents.best_single, *taggers}

    @property
    def notes(self) -> list[str]:
        if not self.entities or not self.entities.slow_patterns:
            return []
        return [
            f"Left out patterns that are too slow on the data's texts: {some(self.entities.slow_patterns, quote)}. "
            "A repeat inside a repeat, as in (a+)+, is the usual cause."
        ]


def select(held_out: HeldOut, plan: Plan, score_subsets: Scorer) -> Selection:
    """Choose both tracks on the same rows. The intents go first, since a tagger may heed the predicted intent."""
    votes = score_votes(held_out.pool, score_subsets)
    intents = choose(votes, plan.selection)
    answers = held_out_answers(held_out.pool, intents.policy, plan.selection)
    if plan.data.entities is None:
        return Selection(votes, intents, None, answers)
    predicted = held_out.pool.decide(intents.policy)
    taggers = choose_taggers(held_out, predicted, KnownRows.of(plan, held_out.tagged_rows))
    return Selection(votes, intents, taggers, answers)
