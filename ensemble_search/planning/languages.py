"""Fitting a search to the languages that its model must serve with few or no labelled rows."""

from ensemble_search.data.languages import Languages, language_names
from ensemble_search.planning.config import Config
from ensemble_search.planning.rounds import Round


def across_languages(config: Config, languages: Languages) -> Config:
    """Have heads read only the last layer. To the middle one, any other language looks unfamiliar."""
    if not languages.untaught:
        return config
    frozen = {"layers": "last", **config.family.get("frozen", {})}
    return config.model_copy(update={"family": config.family | {"frozen": frozen}})


def without_monolingual(rounds: list[Round], languages: Languages, *, are_named: bool, notes: list[str]) -> list[Round]:
    """Leave out the members that know only the rows' words, unless the user named them or there are no others."""
    names = language_names(languages.untaught)
    if not names:
        if len(languages.codes) > 1:
            notes.append(f"The model is for {language_names(languages.codes)}.")
        return rounds
    members = {name: recipe for each in rounds for name, recipe in each.recipes.items() if recipe.classifies}
    unfit = [name for name, recipe in members.items() if not recipe.pretrained]
    if unfit and (are_named or len(unfit) == len(members)):
        notes.append(
            f"Few or no rows are in {names}, which only members with a multilingual encoder can then read, and "
            f"{unfit[0]} has none. Add such rows, or use --preset fast without --members."
        )
        return rounds
    notes.append(
        f"Few or no rows are in {names}, so only members with a multilingual encoder are trained. The figures are of "
        "the rows' own language. To measure another, give rows of it to --test."
    )
    return [each.only([name for name in each.recipes if name not in unfit]) for each in rounds]
