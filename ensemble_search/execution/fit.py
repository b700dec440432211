"""Carrying out one job, on any machine."""

import errno
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from ensemble_search.data.splits import Rows
from ensemble_search.model.classifier import scores
from ensemble_search.run.jobs import GUESSES, LOGITS, MEMBER, TAG_LOGITS, Job, JobResult, JobRows, TrainingData
from ensemble_search.run.records import JobLog
from ensemble_search.storage.arrow import Scored, Tagged, dump_logits, dump_tag_logits
from ensemble_search.training.self_training.guessing import guess, with_guesses
from ensemble_search.training.tuning.scoring import trial_losses
from trainables.arrays import Floats
from trainables.encoders.encoder import Encoders
from trainables.member import DivergedError, Member, Tagger, Task
from trainables.taggers.windows import in_windows

# By its words, since its type tells nothing: Ray's OutOfMemoryError, for one, is about the host's memory.
_NO_GPU_MEMORY = re.compile(
    r"(CUDA|HIP)[ _]((driver )?error[: _]+)?out[ _]of[ _]memory"  # torch's allocator, the runtime and the driver
    r"|Allocation on device"  # torch's other allocator, cudaMallocAsync
    r"|\b(CU|HIP)[A-Z]+_(STATUS_)?(INTERNAL_ERROR_DEVICE_)?ALLOC(ATION)?_FAILED"  # cuBLAS, cuDNN and the like
    # These name no cause, but it is mostly a lack of room for a library's handle or workspace.
    r"|CU(BLAS|DNN)_STATUS_NOT_INITIALIZED|unable to find (a valid cuDNN algorithm|an engine to execute)",
    re.IGNORECASE,
)


def run_job(
    job: Job, data: TrainingData, encoders: Encoders, node: str, on_epoch: Callable[[int, float], None]
) -> JobResult:
    """Train one job. Whatever goes wrong in it becomes a failed result, so that the search can go on."""
    started, split, epochs = time.monotonic(), data.split(job), 0

    def count_epoch(epoch: int, loss: float) -> None:
        nonlocal epochs
        epochs = epoch
        on_epoch(epoch, loss)

    def log(failure: str | None = None) -> JobLog:
        seconds = time.monotonic() - started
        where = {"name": job.name, "node": node, "device": encoders.device}
        return JobLog(**where, seconds=seconds, epochs=epochs, rows=len(split.train), failure=failure)

    task = replace(job_task(job, data, split, encoders), on_epoch=count_epoch)
    try:
        if job.keeps == "guesses":
            guessed = guess(job.recipe, job.teachers, task, data.logs, data.described)
            return JobResult(log(), {GUESSES: guessed.model_dump_json().encode()})
        member = job.recipe.fit(task)
        if job.keeps == "score":
            score, log_loss = trial_losses(job, member, task)
            return JobResult(log(), score=score, log_loss=log_loss)
        files = _files(job, member, task, data.rows, split)
        return JobResult(log(), files, member.cost)
    except DivergedError as error:
        return JobResult(log(f"it diverged: {error}"))
    except Exception as error:
        return JobResult(log(f"{type(error).__name__}: {str(error)[:300]}"), lacked=lacked_by(error))


def job_task(job: Job, data: TrainingData, split: JobRows, encoders: Encoders) -> Task:
    task = Task(
        intents=data.rows.intents,
        train=data.rows.examples(split.train),
        watch=data.rows.examples(split.watch),
        language=data.language,
        seed=job.seed,
        encoders=encoders,
        device=encoders.device,
        factors=data.factors,
        objective=data.rows.objective,
        epochs=job.epochs,
        unlabelled=data.logs if job.recipe.reads_unlabelled else (),
        outside=data.rows.examples(split.outside) if len(split.outside) else None,
    )
    if job.recipe.tags and (entities := data.entities):
        train = replace(task.train, spans=[entities.spans[row] for row in split.train.tolist()])
        watch = replace(task.watch, spans=[entities.spans[row] for row in split.watch.tolist()])
        if data.rows.excerpts:
            train = in_windows(train, [data.rows.texts[row] for row in split.train.tolist()], job.recipe.classifies)
            watch = in_windows(watch, [data.rows.texts[row] for row in split.watch.tolist()], job.recipe.classifies)
        task = replace(task, train=train, watch=watch, tags=entities.tags, lists=entities.lists)
    return with_guesses(task, data.logs, job.guesses) if job.guesses else task


def _files(job: Job, member: Member | Tagger, task: Task, rows: Rows, split: JobRows) -> dict[str, bytes]:
    """Predict the job's held-out rows, and save the member if the job keeps it."""
    held_out, fingerprint = rows.examples(split.predict), rows.fingerprint(split.predict)
    files = {}
    if job.recipe.classifies:
        logits = _finite(scores(member, held_out.texts))
        files[LOGITS] = dump_logits(Scored(held_out.texts, held_out.labels, logits), rows.intents, fingerprint)
    if job.recipe.tags:
        whole = [rows.texts[row] for row in split.predict.tolist()]
        tagged = Tagged(whole, _finite(scores(member, whole, tags=True)))
        files[TAG_LOGITS] = dump_tag_logits(tagged, task.tags, fingerprint)
    if job.keeps == "member":
        with tempfile.TemporaryDirectory() as folder:
            member.save(Path(folder))
            files |= {f"{MEMBER}/{path.name}": path.read_bytes() for path in Path(folder).iterdir()}
    return files


def _finite(logits: Floats) -> Floats:
    if not np.isfinite(logits).all():
        raise DivergedError("its logits are not finite")
    return logits


def lacked_by(error: Exception) -> Literal["GPU memory", "disk space"] | None:
    """Name what the machine ran out of, if that is what the error says."""
    if _NO_GPU_MEMORY.search(str(error)):
        return "GPU memory"
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left on device" in str(error)
    return "disk space" if full else None
