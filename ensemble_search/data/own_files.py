"""Telling the files that we wrote from the user's, since the flags that describe DATA do not hold for them."""

import os
import re
from dataclasses import replace

from ensemble_search.data.dataset import ReadOptions
from ensemble_search.data.files import Preview
from ensemble_search.data.memory import InMemory, Origin
from ensemble_search.data.tables.guard import is_guarded
from trainables.factors import INTENT_CATEGORIES

_AS_WRITTEN = ("ascii", "utf-8", "utf-8-sig")
_CONVERTED = ('{"text": ', '{"entity": ', '{"intent": ')


def options_beside_data(origin: Origin, options: ReadOptions) -> ReadOptions:
    """Drop `--encoding` for a file of ours that is still in UTF-8. It holds for one that was saved in another."""
    # A look at a pipe's start would use it up.
    if not options.encoding or isinstance(origin, InMemory) or not os.path.isfile(origin):  # noqa: PTH113
        return options
    without = replace(options, encoding=None)
    start = Preview(origin, without)
    first_line = start.text.partition("\n")[0]
    names = set(re.findall(r"\w+", first_line))
    is_ours = is_guarded(names) or names >= {"intent", *INTENT_CATEGORIES} or first_line.startswith(_CONVERTED)
    return without if is_ours and start.encoding in _AS_WRITTEN else options
