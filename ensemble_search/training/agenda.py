"""Which candidate or refit to start next, so that the ensemble gains most from the time that is left."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ensemble_search.planning.candidates import Candidate, Candidates
from ensemble_search.run.jobs import Job
from ensemble_search.training.budget import TimeBudget, Timetable
from ensemble_search.training.prospects import Prospects
from ensemble_search.training.standings import Standings
from ensemble_search.training.tracker import JobTracker

_AMPLE = 3
"""Work is sure to finish if there is this many times the time that it is expected to take."""
_REFIT_MARGIN = 1.15
"""A refit may take this much longer than expected, since the pace of its folds is only a guide."""
_SLOWEST = 4
"""A slow machine takes this many times what is expected of a kind of job that has not been timed yet."""
_SHORT_ENOUGH_TO_WAIT_FOR = 0.4
"""As a share of the long job. After a longer wait, even a fast machine would have no time left for that one."""


@dataclass
class Agenda:
    """Plans a round afresh whenever a worker comes free. It orders and omits jobs, and changes none."""

    candidates: Sequence[Candidate]
    """Those of this round."""
    planned: Candidates
    """Those of every round so far."""
    optional: bool
    """Whether to train only those that are worth their time, each on its first fold before the others."""
    standings: Standings
    tracker: JobTracker
    budget: TimeBudget
    prospects: Callable[[Candidates], Prospects]
    deadline: float
    _begun: set[Job] = field(default_factory=set)

    def take(self, timetable: Timetable) -> Sequence[Job]:
        """Hand out the jobs to start next, which are none if nothing more fits."""
        self._timetable, self._left = timetable, self.deadline - time.monotonic()
        self._prospects = self.prospects(self.planned)
        self._pending = [each for each in self.candidates if self.standings.is_pending(each)]
        begun = [each for each in self._pending if not self._training(each) or self._is_racing(each)]
        trained = self._prospects.groups() + Counter(group for each in begun for group in each.groups)
        waiting = [each for each in self._pending if each not in begun and self._is_wanted(each, trained)]
        if not self.optional and self._is_ample():
            jobs = max(map(self._training, waiting), key=self._longest_counted_seconds, default=[])
        elif not self.standings.has_model(self.planned):
            jobs = min(map(self._training, waiting), key=self._total_seconds, default=[])
        else:
            jobs = self._most_useful(waiting, begun, trained)
        self._begun.update(jobs)
        return jobs

    def left_out(self) -> list[Candidate]:
        """List the candidates that are still wanted. Once the round is over, only a lack of time has kept them out."""
        self._prospects = self.prospects(self.planned)
        pending = filter(self.standings.is_pending, self.candidates)
        return [each for each in pending if self._is_wanted(each, self._prospects.groups())]

    def _is_ample(self) -> bool:
        all_work = [job for each in self.planned for job in self._work(each)]
        return _AMPLE * self._timetable.after(self._expected_seconds(all_work)).end < self._left

    def _is_wanted(self, candidate: Candidate, trained: Counter[str]) -> bool:
        # A head costs little once its encoder has embedded the rows, and rejection may need it.
        return not (self.optional and candidate.recipe.is_network) or self._prospects.is_worthwhile(candidate, trained)

    def _is_racing(self, candidate: Candidate) -> bool:
        """Tell whether its other folds are waiting for the first one to end."""
        if not (self.optional and candidate.can_race):
            return False
        return candidate.folds[0] in self._begun and not self.tracker.completion(candidate.folds[0])

    def _most_useful(self, waiting: list[Candidate], begun: list[Candidate], trained: Counter[str]) -> list[Job]:
        """Choose jobs by their gain, keeping room to finish and refit the candidates that have won or still may."""
        won_refits = self._refits_in_time(self.standings.likely_refits(self.planned))
        open_refits = self._refits_in_time(begun)
        open_folds = [job for each in begun for job in self._training(each)]
        reserved = [*won_refits, *open_folds, *open_refits]
        chosen = self._best_value(waiting, trained.copy(), reserved)

        for option in self._ranked(chosen, won_refits, trained):
            now, later = ([option], []) if isinstance(option, Job) else (self._first_jobs(option), self._refit(option))
            if now and self._fits(now, [job for job in (*reserved, *later) if job not in now]):
                return self._up_to_race(now)
        if open_folds:  # only a worker that would be idle starts one before its race has ended
            return open_folds[:1] if min(self._timetable.busy) == 0 else []
        # Nor does a refit wait for its fold, unless the fold has to tell it how long to train.
        if urgent := [*won_refits, *(job for job in open_refits if not job.recipe.needs_watch_rows)]:
            return [max(urgent, key=self.budget.expected)]
        # Time that is too short for a candidate and its refit may do for one that ships from its fold.
        if last := [each for each in waiting if self._fits(self._training(each), open_refits)]:
            return self._first_jobs(max(last, key=lambda each: self._prospects.gain(each, trained)))
        return []

    def _up_to_race(self, jobs: list[Job]) -> list[Job]:
        """Keep only the first of the jobs, if it is one whose result decides on the others."""
        is_race = self.optional and any(each.can_race and each.folds[0] == jobs[0] for each in self._pending)
        return jobs[:1] if is_race else jobs

    def _best_value(self, waiting: list[Candidate], trained: Counter[str], reserved: list[Job]) -> list[Candidate]:
        """Pick as many candidates as fit with their refits, by expected gain per second."""
        chosen, work = [], self._expected_seconds(reserved)
        seconds = {each.name: self._expected_seconds(self._work(each)) for each in waiting}

        def seconds_for_gain(candidate: Candidate) -> float:
            return sum(seconds[candidate.name]) / self._prospects.gain(candidate, trained)

        while waiting:
            best, *waiting = sorted(waiting, key=seconds_for_gain)
            fits = self._timetable.after([*work, *seconds[best.name]]).end <= self._left
            if fits and self._is_wanted(best, trained):
                chosen.append(best)
                work += seconds[best.name]
                trained.update(best.groups)
        return chosen

    def _ranked(self, chosen: list[Candidate], refits: list[Job], trained: Counter[str]) -> list[Candidate | Job]:
        """Put the first of each new group ahead, to show its worth. Then the longest, so short jobs fill the end."""
        firsts = {each.recipe.group: each.name for each in reversed(chosen) if not trained[each.recipe.group]}.values()

        def rank(option: Candidate | Job) -> tuple[bool, float]:
            if isinstance(option, Job):
                return False, self._total_seconds([option])
            return option.name in firsts, self._total_seconds(self._work(option))

        return sorted([*chosen, *refits], key=rank, reverse=True)

    def _first_jobs(self, candidate: Candidate) -> list[Job]:
        """Give the jobs that begin a candidate. If a slow machine would not finish it, a shorter one is timed first."""
        at_worst = self._timetable.after(
            _SLOWEST * seconds for seconds in self._expected_seconds(self._work(candidate))
        ).end
        if at_worst > self._left and not self.budget.knows_pace(candidate.folds[0]):
            candidate = self._shorter_alike(candidate)
        # On a slow machine the shorter one is the one that ships, and its refit could not wait for its fold.
        return self._training(candidate) or ([] if candidate.recipe.needs_watch_rows else self._refit(candidate))

    def _shorter_alike(self, candidate: Candidate) -> Candidate:
        """Find a much shorter candidate of the same pace group, at best one that is running. Else give this one."""
        recipe, counted = candidate.recipe, self.budget.counted

        def rank(each: Candidate) -> tuple[bool, bool, float]:
            return bool(self._training(each)), each.recipe.family != recipe.family, counted(each.folds[0])

        longest = _SHORT_ENOUGH_TO_WAIT_FOR * counted(candidate.folds[0])
        alike = [each for each in self._pending if each.recipe.pace_group == recipe.pace_group]
        return min((each for each in alike if counted(each.folds[0]) < longest), key=rank, default=candidate)

    def _fits(self, now: list[Job], later: list[Job]) -> bool:
        """Tell whether the jobs `now`, and then those `later`, are expected to end by the deadline."""
        started = self._timetable.after(self._expected_seconds(now))
        return max(started.end, started.after(self._expected_seconds(later)).end) <= self._left

    def _refits_in_time(self, candidates: Sequence[Candidate]) -> list[Job]:
        refits = [job for each in candidates for job in self._refit(each)]
        return [job for job in refits if self._timetable.after([self.budget.expected(job)]).end <= self._left]

    def _training(self, candidate: Candidate) -> list[Job]:
        """List the jobs that it needs to enter the pool, and that have not begun."""
        return self._not_begun(candidate.jobs)

    def _refit(self, candidate: Candidate) -> list[Job]:
        """List the refit that it needs if it wins, unless that has begun."""
        return [] if candidate.recipe.is_always_refitted else self._not_begun([self.standings.refit_job(candidate)])

    def _work(self, candidate: Candidate) -> list[Job]:
        """List the jobs that it needs to enter the pool and its refit, as far as they have not begun."""
        return [*self._training(candidate), *self._refit(candidate)]

    def _not_begun(self, jobs: Sequence[Job]) -> list[Job]:
        """Keep the jobs that are not finished, have not failed and have not been handed out."""
        missing = self.tracker.missing(jobs)
        return [job for job in missing if job not in self._begun and not self.tracker.has_failed([job])]

    def _expected_seconds(self, jobs: Sequence[Job]) -> list[float]:
        return [self.budget.expected(job) * (1 if job.held_out else _REFIT_MARGIN) for job in jobs]

    def _total_seconds(self, jobs: Sequence[Job]) -> float:
        return sum(self._expected_seconds(jobs))

    def _longest_counted_seconds(self, jobs: Sequence[Job]) -> float:
        return max(map(self.budget.counted, jobs))
