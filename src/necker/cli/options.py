"""Options that mean the same in every command."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from necker.model.network import Network

_TRUTH = {"true": True, "false": False}
_READING = "How to read the file"

Format = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        rich_help_panel=_READING,
        help="A meaning (maxcut, qubo, ising) or a format (gset, biqmac, mqlib, orlib, qbsolv, "
        "coo, dimod-json, bqm, lp, matrix-market, dense, dimacs, links, uai, toml). Needed only "
        "where the content leaves doubt.",
    ),
]
Maximize = Annotated[
    bool | None,
    Option(
        "--maximize/--minimize",
        rich_help_panel=_READING,
        show_default=False,
        help="Which way is better. By default, as the format has it.",
    ),
]
Vartype = Annotated[
    str | None,
    Option(
        "--vartype",
        metavar="binary|spin",
        rich_help_panel=_READING,
        help="Whether units are 0 or 1, or -1 or +1.",
    ),
]
Problem = Annotated[
    int | None,
    Option(
        "--problem",
        metavar="N",
        min=1,
        rich_help_panel=_READING,
        help="Which problem of a file that holds several.",
    ),
]
Seconds = Annotated[
    float | None, Option("--seconds", metavar="S", min=0, help="Stop after this long.")
]
Seed = Annotated[int | None, Option("--seed", metavar="N", min=0, help="Fix the random numbers.")]
Threads = Annotated[
    int | None, Option("--threads", metavar="N", min=1, help="Cores to use. By default, all.")
]
Given = Annotated[
    list[str] | None,
    Option("--given", metavar="NAME=VALUE", help="Fix a variable's value. May be repeated."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def parse_given(net: "Network", assignments: list[str] | None) -> "dict[Hashable, Any] | None":
    """Turn `NAME=VALUE` into the network's own names, which need not be strings."""
    if not assignments:
        return None
    numbered = isinstance(net.names, range) and not net.groups
    spelled = {} if numbered else _by_spelling(net.domains)
    given: dict[Hashable, Any] = {}
    for assignment in assignments:
        # A name may hold the sign, and so may a label.
        cuts = [k for k, sign in enumerate(assignment) if sign == "="]
        known = [k for k in cuts if assignment[:k].strip() in spelled]
        cut = max(known or cuts or [len(assignment)])
        word, text = assignment[:cut].strip(), assignment[cut + 1 :].strip()
        if not text:
            raise ValueError(f"--given takes NAME=VALUE, as in 3=1; got {assignment!r}")
        name = int(word) if numbered and _is_integer(word) else spelled.get(word, word)
        group = net.group(name)
        labels = _by_spelling(group.labels if group else net.labels.get(name, ()))
        plain = int(text) if _is_integer(text) else _TRUTH.get(text.lower(), text)
        value = labels.get(text, text if labels else plain)
        if given.setdefault(name, value) != value:
            raise ValueError(f"--given sets unit {word!r} to two values")
    net.clamps(given)
    return given


def _by_spelling(names: "Iterable[Hashable]") -> "dict[str, Hashable]":
    """Names by how they print; of two that print alike, the string."""
    return {str(name): name for name in sorted(names, key=lambda name: isinstance(name, str))}


def _is_integer(word: str) -> bool:
    return (word[1:] if word.startswith(("+", "-")) else word).isdecimal()
