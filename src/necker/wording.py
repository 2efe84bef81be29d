"""Counts and users' text, as they are printed."""


def counted(count: int, noun: str) -> str:
    """A count with its noun, which takes an s unless there is one.

    >>> counted(1, "link"), counted(2000, "link")
    ('1 link', '2,000 links')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Text in which control characters stay visible."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shortened(name: object, most: int = 40) -> str:
    """A name of the user's, printable and of at most `most` characters."""
    text = printable(str(name)[: most + 1])
    return text if len(text) <= most else text[: most - 3] + "..."
