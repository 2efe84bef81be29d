"""What the caller has said about a file, and the questions that ask for more."""

from dataclasses import dataclass

from necker.atomic import PathLike
from necker.files.source import FileError, Source
from necker.model.network import Vartype

VARTYPES: dict[str, Vartype] = {
    "maxcut": "spin",
    "qubo": "binary",
    "ising": "spin",
    "ising-fields": "spin",
    "ising-constant": "spin",
}
# The words of a format that answer one doubt, and the layouts in which it can arise.
DOUBTS = {
    ("header", "no-header"): ("links",),
    ("merged", "distinct"): ("links", "networkx"),
    ("standard", "pgmpy", "pyagrum"): ("uai",),
    ("totals", "no-totals"): ("dense", "links"),
    ("weighted", "unweighted"): ("coo", "links", "networkx"),
}
ANSWERS = {word: words for words in DOUBTS for word in words}
_MEANINGS = {
    "maxcut": "a graph whose cut is maximised",
    "qubo": "units of 0 or 1; minimised, unless you add --maximize",
    "ising": "units of -1 or +1; minimised, unless you add --maximize",
}


@dataclass(frozen=True)
class Request:
    """The options of `read`. `meaning` is a key of `VARTYPES`; `answers` are keys of `ANSWERS`."""

    meaning: str | None = None
    maximize: bool | None = None
    vartype: Vartype | None = None
    problem: int | None = None
    evidence: PathLike | bool | None = None
    layout: str | None = None
    answers: tuple[str, ...] = ()

    def chosen(self, source: Source, found: str) -> str:
        """The meaning, for a layout that does not fix it."""
        if self.meaning or self.vartype:
            return self.meaning or ("qubo" if self.vartype == "binary" else "ising")
        doubt = f"this is {found}, which does not say what its numbers mean"
        raise self.ask(source, doubt, _MEANINGS)

    def answer(self, word: str) -> str | None:
        """The caller's answer, if any, to the doubt that `word` would answer."""
        return next((said for said in self.answers if said in ANSWERS[word]), None)

    def format(self, word: str) -> str:
        """The option that says `word`, together with all that the caller has said so far."""
        if word in ANSWERS:
            kept = (said for said in self.answers if said not in ANSWERS[word])
            words = self.layout, self.meaning, *kept, word
        elif word in VARTYPES:
            words = self.layout, word, *self.answers
        else:
            words = word, self.meaning, *self.answers
        return "--format " + ":".join(filter(None, words))

    def ask(
        self, source: Source, doubt: str, choices: dict[str, str], line: int | None = None
    ) -> FileError:
        """Like `ask`, for choices that are words to add to the format."""
        return ask(source, doubt, {self.format(w): effect for w, effect in choices.items()}, line)

    def confirm(self, source: Source, vartype: Vartype) -> None:
        """Refuse a request that contradicts a file which states its own meaning."""
        if self.meaning == "maxcut" or self.vartype not in (None, vartype):
            asked = f"--format {self.meaning}" if self.meaning else f"--vartype {self.vartype}"
            raise source.error(f"the file holds a {vartype} model, which {asked} contradicts")

    def confirm_probabilities(self, source: Source) -> None:
        """Refuse a request that does not suit a file of probabilities."""
        if self.meaning or self.vartype == "spin" or self.maximize is False:
            cause = "the file holds probabilities, which are maximised; no other meaning applies"
            raise source.error(cause)


def ask(source: Source, doubt: str, choices: dict[str, str], line: int | None = None) -> FileError:
    """An error that names the options which would settle `doubt`."""
    width = max(map(len, choices))
    menu = "".join(f"\n  {option:{width}}  {effect}" for option, effect in choices.items())
    return source.error(
        f"{doubt}. Choose one (necker.read takes the same as keywords):{menu}", line
    )
