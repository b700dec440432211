"""The one error that a user is expected to see."""

import difflib
import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_FULL_INSTALL_ONLY = "huggingface_hub jieba jinja2 markupsafe optuna pooch pyarrow pycld2 ray scipy torch transformers"
_INSTALLS = dict.fromkeys(_FULL_INSTALL_ONLY.split(), ".") | {"mlflow": '".[mlflow]"'}
"""For each library that the install for predicting lacks, what to give to pip."""


class UserError(ValueError):
    """A mistake that the user can fix. The message says where, what was found and what to do."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space; empty if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """A full disk or a folder that cannot be written is the user's to fix."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise UserError(
                f"The disk is full, so {folder} could not be written. Finished jobs and any earlier model are intact. "
                "Free some space, and run the same command again."
            ) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.ENAMETOOLONG):
            raise UserError(f"{error.filename or folder}: {error.strerror}. Choose another --out.") from error
        raise


@contextmanager
def needing_packages(what: str) -> Iterator[None]:
    """If `what`, such as "This model", imports a library that an install may lack, say what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in _INSTALLS:
            raise
        raise UserError(
            f"{what} needs {library}, which is not installed. In a clone of Ensemble Search, run "
            f"`pip install {_INSTALLS[library]}`."
        ) from error


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn any error inside into a message that names the work which failed."""
    try:
        yield
    except Exception as error:
        raise UserError(f"{what} failed: {type(error).__name__}: {error}") from error
