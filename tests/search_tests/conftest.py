import pytest

from tests.tiny_encoder import make_tiny_encoder

TINY = """
[family.scratch]
word_width = 12
character_width = 6
spelling_width = 8
hidden = 12
filters = [8, 12]
schedule = {epochs = 3, learning_rate = 0.02}
[family.ciba]
word_width = 12
filters = 6
hidden = 8
schedule = {epochs = 3, learning_rate = 0.02}
[family.textcnn]
word_width = 12
filters = 6
schedule = {epochs = 3, learning_rate = 0.02}
[family.finetuned]
schedule = {epochs = 1}
[encoders]
small = "encoder"
large = "encoder"
bert = "encoder"
extra = []
"""


@pytest.fixture(scope="module")
def local_ray():
    """One Ray for a module's searches, which use it as it is."""
    from ensemble_search.cluster.connection import connect

    with connect(None):
        yield


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    """Writes a config file in which every family is tiny, with `top` above its tables and `more` below."""
    folder = tmp_path_factory.mktemp("config")
    make_tiny_encoder(folder / "encoder")

    def write(top="", more=""):
        path = folder / f"{len(list(folder.iterdir()))}.toml"
        path.write_text(f"{top}\n{TINY}\n{more}\n")
        return path

    return write
