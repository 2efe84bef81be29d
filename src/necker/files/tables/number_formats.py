"""A column's number format: parsing its numbers, and writing new ones the same way."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_SPACES = " \u00a0\u202f"
_MONEY = "$€£¥₹"
SAMPLED = 100


def _pattern(decimal: str) -> re.Pattern[str]:
    groups = re.escape(f"{',' if decimal == '.' else '.'}'\u2019{_SPACES}")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?P<group>[{groups}])[0-9]{{3}})+)"
    return re.compile(
        rf"[-+\u2212]?(?P<prefix>[{_MONEY}][{_SPACES}]?)?-?(?=\{decimal}?[0-9])(?P<whole>{whole})?"
        rf"(?:\{decimal}(?P<fraction>[0-9]*))?(?P<power>[eE](?:[-+]?0?[0-9]{{1,2}}|-[0-9]{{3}}))?"
        rf"(?P<suffix>[{_SPACES}]?[%{_MONEY}])?"
    )


_NUMBERS = {decimal: _pattern(decimal) for decimal in ".,"}
# Leading zeros, or more digits than a float holds, make a code and not an amount.
_PADDED, _LONG = (re.compile(f"^{code}$", re.MULTILINE) for code in ("0[0-9]+", "[0-9]{16,}"))
# A negative amount as accounts have it: ($45), $ (45.00), (4.5%) or (45,00) €.
_BRACKETED = re.compile(rf"([{_MONEY}][{_SPACES}]*)?\(([^-+()\u2212]+)\)([{_SPACES}]?[%{_MONEY}])?")
_ACCOUNTS = re.compile(rf"[%{_MONEY}]|[0-9][.,][0-9]{{2}}")
_FIGURES = re.compile(r"[0-9](.*[0-9])?")
# What arithmetic leaves behind a fraction, as in 0.30000000000000004.
_NOISE = re.compile(r"(0{6,}|9{6,})[0-9]{1,3}$")


def are_numbers(texts: Sequence[str], decimal: str) -> NDArray[np.bool_]:
    """Which texts are numbers, if `decimal` is the decimal mark."""
    return np.fromiter(map(bool, map(_NUMBERS[decimal].fullmatch, texts)), bool, len(texts))


def are_codes(texts: Sequence[str]) -> bool:
    """Whether these numbers are labels, such as postal codes."""
    joined = "\n".join(texts)
    return bool(_PADDED.search(joined) or (_LONG.search(joined) and not re.search("[.,]", joined)))


def to_numbers(texts: Sequence[str], decimal: str) -> NDArray[np.float64]:
    """The values of texts that `are_numbers`."""
    dropped = f"{',' if decimal == '.' else '.'}'\u2019%{_SPACES}{_MONEY}"
    plain = "\n".join(texts).translate(str.maketrans(f"{decimal}\u2212", ".-", dropped))
    return np.array(plain.replace("--", "-").replace("+-", "-").split(), float)


def amounts(texts: Sequence[str], decimal: str) -> NDArray[np.float64]:
    """The values of any texts, with NaN for words and for codes such as 007."""
    texts = unbracketed(texts)[0]
    fits = are_numbers(texts, decimal)
    fits[fits] = [not are_codes([texts[k]]) for k in np.flatnonzero(fits)]
    values = np.full(len(texts), np.nan)
    values[fits] = to_numbers([texts[k] for k in np.flatnonzero(fits)], decimal)
    return values


def unbracketed(texts: Sequence[str]) -> tuple[list[str], str]:
    """A column's texts with a minus sign for the brackets of accounts, and those brackets.

    Among bare whole numbers, (1) may as well be a footnote or a label, and stays as it is.

    >>> unbracketed(["$1,200", "($45)"])
    (['$1,200', '-$45'], '(${})')
    """
    joined = "\n".join(texts)
    if "(" not in joined or not _ACCOUNTS.search(joined):
        return list(texts), ""
    signed, brackets = list(texts), ""
    for k, found in enumerate(map(_BRACKETED.fullmatch, texts)):
        if found:
            text = "-" + "".join([found[1].strip() if found[1] else "", *found.groups("")[1:]])
            if any(number.fullmatch(text) for number in _NUMBERS.values()):
                signed[k], brackets = text, _FIGURES.sub("{}", found[0])
    return signed, brackets


def units_of(texts: Sequence[str]) -> list[str]:
    """The signs of money and percent among these numbers."""
    joined = "".join(texts)
    return [sign for sign in f"%{_MONEY}" if sign in joined]


def _needed_places(whole: str, fraction: str) -> int:
    long = len((whole + fraction).lstrip("0")) > 15
    return len((_NOISE.sub("", fraction) if long else fraction).rstrip("0"))


@dataclass(frozen=True)
class NumberFormat:
    """Numbers are rounded to `places`, and show at least `shown` of them.

    `brackets`, if any, is a negative number with {} for its figures.
    """

    decimal: str = "."
    group: str = ""
    places: int = 0
    shown: int = 0
    prefix: str = ""
    suffix: str = ""
    power: str = ""
    brackets: str = ""

    @classmethod
    def of(cls, texts: Sequence[str], decimal: str) -> Self:
        """The style of a column's different numbers."""
        some = texts[:: len(texts) // SAMPLED + 1]
        parts = [found.groupdict("") for found in map(_NUMBERS[decimal].fullmatch, some) if found]
        usual = {
            name: sorted(part[name] for part in parts)[len(parts) // 2]
            for name in ("prefix", "suffix", "power")
        }
        shown = [len(part["fraction"]) for part in parts]
        needed = [
            _needed_places(part["whole"], part["fraction"])
            - (0 if usual["power"] else int(part["power"][1:] or 0))
            for part in parts
        ]
        # Among many numbers, a few with a long tail of digits are noise.
        places = max(sorted(needed)[-1 if len(parts) < 50 else len(parts) * 9 // 10], 0)
        group, power = max(part["group"] for part in parts), usual["power"][:1]
        return cls(decimal, group, places, min(shown), usual["prefix"], usual["suffix"], power)

    def record(self) -> dict[str, Any]:
        """The arguments that make this format, as JSON."""
        return asdict(self)

    def spell(self, numbers: NDArray) -> list[str]:
        """Finite numbers as the column would write them."""
        places = max(self.places, self.shown)
        values = numbers.tolist()
        if self.places > 15 and not self.power:  # past 15 figures, a float's digits are noise
            values = [Decimal(f"{value:.15g}") for value in values]
        elif self.places < places and not self.power:
            values = numbers.round(self.places).tolist()
        form = f"{{:z{',' * bool(self.group)}.{places}{self.power or 'f'}}}\n"
        text = (form * len(values)).format(*values)
        end = self.power or "\n"
        if (spare := places - self.shown) > 0:
            # Backwards, a number's last zeros follow a fixed mark, which is quick to find.
            text = re.sub(f"{end}0{{1,{spare}}}", end, text[::-1])[::-1].replace(f".{end}", end)
        text = text.translate({ord(","): self.group, ord("."): self.decimal})
        texts = text.split("\n")[:-1]
        if not (self.prefix or self.suffix or self.brackets):
            return texts
        positive = f"{self.prefix}{{}}{self.suffix}"
        negative = self.brackets or f"-{positive}"
        return [(negative if x[0] == "-" else positive).replace("{}", x.lstrip("-")) for x in texts]
