"""Parts of a self-contained HTML page. Plain strings are always escaped; `Html` is not."""

import base64
import html
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from PIL import Image

from necker.atomic import replacing

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Html(str):
    """Markup that is ready for the page."""


def tag(name: str, /, *content: Any, **attributes: Any) -> Html:
    """An element. Content may be text, `Html`, or lists of them; `class_` stands for `class`."""
    given = "".join(f' {key.rstrip("_")}="{html.escape(str(x))}"' for key, x in attributes.items())
    closing = "" if name in ("img", "meta") else f"</{name}>"
    return Html(f"<{name}{given}>{_markup(list(content))}{closing}")


def _markup(content: Any) -> str:
    if isinstance(content, list):
        return "".join(map(_markup, content))
    return content if isinstance(content, Html) else html.escape(str(content))


def _embedded(data: io.BytesIO, kind: str, alt: str, **attributes: Any) -> Html:
    source = f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"
    return tag("img", src=source, alt=alt, **attributes)


def picture(pixels: NDArray, alt: str, **attributes: Any) -> Html:
    """An array of bytes, grey or colour, as an embedded image."""
    data = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(data, "PNG")
    return _embedded(data, "png", alt, **attributes)


def captioned(image: Html, *caption: Any, **attributes: Any) -> Html:
    """A figure: an image above its caption."""
    return tag("figure", image, tag("figcaption", *caption), **attributes)


def chart(figure: Any, alt: str) -> Html:
    """A Matplotlib figure as an embedded image."""
    data = io.BytesIO()
    figure.savefig(data, format="svg", metadata={"Date": None})
    return _embedded(data, "svg+xml", alt, class_="chart")


def table(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Html:
    """A plain table."""
    body = [tag("tr", [tag("td", cell) for cell in row]) for row in rows]
    return tag("table", tag("tr", [tag("th", name) for name in header]), body)


def write_page(path: Path, title: str, *content: Any) -> None:
    """Write a page that runs no script and fetches nothing."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        tag("title", title),
        tag("style", Html(Path(__file__).with_name("page.css").read_text(encoding="utf-8"))),
    )
    page = tag("html", head, tag("body", tag("h1", title), *content), lang="en")
    with replacing(path) as draft:
        # A file's name need not be valid Unicode.
        draft.write_text(f"<!doctype html>\n{page}\n", encoding="utf-8", errors="backslashreplace")
