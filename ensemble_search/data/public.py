"""Public data sets by name: downloaded from pinned addresses, checked by hash and cached."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from ensemble_search.data.dataset import Example, ReadOptions, Splits, to_dataset
from ensemble_search.data.files import Source
from ensemble_search.data.messages import printable
from ensemble_search.data.names import split_named
from ensemble_search.data.readers.catalog import reader_of
from ensemble_search.errors import UserError

HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30
_SplitExample = tuple[str, Example]
"""A split as the set names it, such as `valid`, and one of its examples."""


@dataclass(frozen=True)
class PublicSet:
    makers: str
    licence: str
    folder: str
    """Below `HOST`: the repository, a commit and a path."""
    hashes: Mapping[str, str]
    """The SHA-256 of each file in that folder."""
    convert: Callable[[Mapping[str, Path]], Iterator[_SplitExample]] | None = None
    """How to read files that are in no format of ours."""


def load(name: str, options: ReadOptions | None = None) -> Splits:
    """Fetch a public data set, and read its splits."""
    source = SETS[name]
    examples: dict[str, list[Example]] = {}
    convert = source.convert or _files_of_known_formats
    for split, example in convert({file: _fetch(name, file) for file in source.hashes}):
        if named := split_named(split):
            examples.setdefault(named[0], []).append(example)
    splits = {split: to_dataset(part, name, options=options) for split, part in examples.items()}
    credit = f"{source.makers} Licence: {source.licence}"
    return Splits(name, splits["train"], splits.get("validation"), splits["test"], credit)


def _fetch(name: str, file: str) -> Path:
    """Download a file into the cache, unless a sound copy is there. A failed download leaves nothing behind."""
    import pooch

    url = f"{HOST}/{SETS[name].folder}/{quote(file)}"
    target = Path(pooch.os_cache("ensemble-search")) / "data" / name / file
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        return Path(pooch.retrieve(url, SETS[name].hashes[file], target.name, target.parent, downloader=downloader))
    except (OSError, ValueError) as error:
        reason = printable(str(error)[:200]) if isinstance(error, OSError) else "it does not have the expected SHA-256"
        raise UserError(
            f"Could not download the public data set {name} from {url}: {reason}. "
            f"Try again, or fetch that file elsewhere and save it as {target}."
        ) from None


def _files_of_known_formats(paths: Mapping[str, Path]) -> Iterator[_SplitExample]:
    """Read the texts and intents as from a user's files. A `label` file is read with the `seq.in` beside it."""
    for file, path in paths.items():
        source = Source(path, ReadOptions())
        if path.name != "label" and (reader := reader_of(source)):
            yield from ((file, item._replace(entities=())) for item in reader.read(source) if isinstance(item, Example))


def _smp2017(paths: Mapping[str, Path]) -> Iterator[_SplitExample]:
    archive = zipfile.ZipFile(next(iter(paths.values())))
    for path in (zipfile.Path(archive, name) for name in archive.namelist() if name.endswith(".txt")):
        split, label = path.stem.split("_", 1)
        for number, text in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
            if text.strip():
                yield split, Example(text, (label,), path.name, number)


def _clinc150(paths: Mapping[str, Path]) -> Iterator[_SplitExample]:
    ((file, path),) = paths.items()
    lists = json.loads(path.read_bytes())
    for key in ("train", "val", "test", "oos_train", "oos_val", "oos_test"):
        for number, (text, label) in enumerate(lists[key], 1):
            yield key, Example(text, (label,), f"{file} ({key})", number)


SETS = {
    "atis": PublicSet(
        "ATIS: Price 1990; Tur, Hakkani-Tur and Heck 2010; this copy by Hakkani-Tur et al. 2016.",
        "none stated.",
        "yvchen/JointSLU/fad79658f343e98c1737fcfe563e76069b62f064/data",
        {
            "atis.train.w-intent.iob": "e0a1e3de978345b4fbfa4f2eefa8bb974460f0f7f38330e179ccaecc80d68178",
            "atis.test.w-intent.iob": "744bc272bce1c6a828df7b5580b47a4aee2ad2019e5d2376c348bea1c15f0d6e",
        },
    ),
    "snips": PublicSet(
        "SNIPS: Coucke et al. 2018 (arXiv:1805.10190), as split by Goo et al. 2018.",
        "CC0 1.0 for the original, whose makers ask to be cited; none stated for this copy.",
        "MiuLab/SlotGated-SLU/61f0307c729b1fad479ef1de94aa5ac5dee601b0/data/snips",
        {
            "train/seq.in": "04ad1e3f2121d83c6478f9a4b17d2dbdc21d06d6127f73cb7af835ed733f9855",
            "train/label": "bfd7df6cf9dd76c5da5d8b61bc85f90386197bdd3d7510c1d324c051537b962f",
            "valid/seq.in": "64e0f6d8ad8aab3a3828164d7d53731a0993d3ca1aed437ceaca6d3d568d410e",
            "valid/label": "9c1dd041216f647bcfca838aaf1a48eb5781e4404256d31ff07cd38a5436c52f",
            "test/seq.in": "c1e341173fcea2951a8ca371956a6f81c76de87b9583c62eb87edd6158fa3a7c",
            "test/label": "37a26da3ad079bb41c42c85a3a8f827eb47efec4c5917ce5d08f4b2736e4f830",
        },
    ),
    "smp2017": PublicSet(
        "SMP2017-ECDT task 1: Zhang et al. 2017 (arXiv:1709.10217), data from iFLYTEK; a third-party copy.",
        "none stated; released for research use, and the paper must be cited.",
        "OnionWang/SMP2019-ECDT-NLU/8a014cc516484257af71d5957e656fc51236501a/dataSet",
        {"往年数据.zip": "e9310fcf45dc09fc0d5f65ef423cd7622ac35e82b780ac80a8e8465594f282b7"},
        _smp2017,
    ),
    "banking77": PublicSet(
        "BANKING77: Casanueva et al. 2020, PolyAI.",
        "CC BY 4.0.",
        "PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data",
        {
            "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
            "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
        },
    ),
    "clinc150": PublicSet(
        "CLINC150: Larson et al. 2019. Its out-of-scope rows have the label oos.",
        "CC BY 3.0.",
        "clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data",
        {"data_full.json": "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0"},
        _clinc150,
    ),
    "hwu64": PublicSet(
        "HWU64: Liu, Eshghi, Swietojanski and Rieser 2019 (arXiv:1903.05566); this copy by Zhang et al.",
        "CC BY 4.0 for the original; none stated for this copy.",
        "jianguoz/Few-Shot-Intent-Detection/fa9553312b1dba54b1be0aae2d30b13171f898e5/Datasets/HWU64",
        {
            "train/seq.in": "6f37991e7920711e3c5024f5f5ac535882b9da1df84e837d889c5a53ef91cd4f",
            "train/label": "90e21d2f25cba02dd332b6cdb7d09d4fe178680b91a4469adf1790f753f7df2c",
            "valid/seq.in": "fa939bc5394f708691c3d4d5c03bb59fc8301af4cc72a73e9e32fcedafd4e3c2",
            "valid/label": "aec9b5c05528709ec48202dddd7ee1789536a5562866d91feef102d5d9476815",
            "test/seq.in": "c0129df86114872dd58ac48448fd5559ed6679895b1938f469cf360f7c85ba79",
            "test/label": "aec9b5c05528709ec48202dddd7ee1789536a5562866d91feef102d5d9476815",
        },
    ),
}
