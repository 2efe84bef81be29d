"""Folders of images, with a subfolder for each class."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from necker.atomic import PathLike
from necker.files.images import ImageList
from necker.runtime.budget import Budget
from necker.runtime.threads import share_out, thread_count

_READABLE = "apng avif bmp dib gif j2k jfif jp2 jpe jpeg jpg mpo pbm pgm png pnm ppm tga tif tiff"
# These are images too, so they must be named as unreadable rather than passed over.
_UNREADABLE = "arw cr2 cr3 dcm dng heic heif jxl nef psd svg"
SUFFIXES = frozenset(f".{name}" for name in f"{_READABLE} webp {_UNREADABLE}".split())
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "__pycache__", "$RECYCLE.BIN", "System Volume Information"}


@dataclass(frozen=True)
class Listing:
    """Image `paths`, the class of each if known, and the count of files `ignored` for each reason.

    `skipped` holds the message for each unreadable file that was left out.
    """

    paths: tuple[Path, ...]
    labels: tuple[str | None, ...]
    ignored: Counter[str] = field(default_factory=Counter)
    skipped: tuple[str, ...] = ()

    def readable(self, threads: int | None = None) -> "Listing":
        """Without the files that cannot be read."""
        faults = share_out(_fault, self.paths, thread_count(threads), Budget())
        good = [k for k, fault in enumerate(faults) if fault is None]
        return replace(
            self,
            paths=tuple(self.paths[k] for k in good),
            labels=tuple(self.labels[k] for k in good),
            skipped=tuple(filter(None, faults)),
        )


def read_folder(
    folder: PathLike,
    skip_unreadable: bool = False,
    threads: int | None = None,
    one_will_do: bool = False,
) -> Listing:
    """The training images under `folder`, labelled by the name of their top subfolder.

    There must be two classes or more, unless `one_will_do`.
    """
    folder = Path(folder)
    ignored: Counter[str] = Counter()
    found = _by_subfolder(folder, ignored)
    if loose := found.pop(None):
        ignored["outside any class's subfolder"] = len(loose)
    if len(found) < 2 - one_will_do:
        seen = f"only one, {next(iter(found))!r}" if found else "none"
        raise ValueError(f"{folder}: two or more classes need a subfolder each; it has {seen}")
    if {str(name).lower() for name in found} <= _SPLITS:
        raise ValueError(
            f"{folder}: its subfolders ({', '.join(map(str, found))}) are parts of a split, not "
            "classes; name the one to learn from"
        )
    pairs = [(path, name) for name, paths in found.items() for path in paths]
    listing = Listing(tuple(p for p, _ in pairs), tuple(name for _, name in pairs), ignored)
    listing = listing.readable(threads) if skip_unreadable else listing
    if empty := sorted(map(str, set(found) - set(listing.labels))):
        raise ValueError(f"{folder / empty[0]}: this class has no readable images")
    return listing


def find_images(places: Sequence[PathLike], classes: Sequence[str]) -> Listing:
    """Files as they are, and all images under folders.

    A folder in which a subfolder bears the name of one of `classes` is labelled by subfolder.
    """
    pairs: list[tuple[Path, str | None]] = []
    ignored: Counter[str] = Counter()
    for place in map(Path, places):
        if not place.is_dir():
            place.stat()  # a missing file is a mistake, even where unreadable ones are skipped
            pairs.append((place, None))
            continue
        found = _by_subfolder(place, ignored)
        if not any(found.values()):
            raise ValueError(f"{place}: there are no images in this folder")
        labelled = not found.keys().isdisjoint(classes)
        pairs += [(path, name if labelled else None) for name in found for path in found[name]]
    return Listing(tuple(path for path, _ in pairs), tuple(name for _, name in pairs), ignored)


def _by_subfolder(folder: Path, ignored: Counter[str]) -> dict[str | None, list[Path]]:
    """The images under each subfolder, and under None those that lie in `folder` itself."""
    found: dict[str | None, list[Path]] = {None: []}
    for entry in _visible(folder, ignored):
        # macOS spells accented names in another form than other systems do.
        name = unicodedata.normalize("NFC", entry.name) if entry.is_dir() else None
        found.setdefault(name, []).extend(_images(entry, ignored, {folder.resolve()}))
    return found


def _visible(folder: Path, ignored: Counter[str]) -> Iterator[os.DirEntry[str]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            ignored["hidden"] += 1
        else:
            yield entry


def _images(entry: os.DirEntry[str], ignored: Counter[str], above: set[Path]) -> Iterator[Path]:
    path = Path(entry.path)
    if entry.is_dir():
        if (real := path.resolve()) not in above:  # a link may lead back up
            for inner in _visible(path, ignored):
                yield from _images(inner, ignored, above | {real})
    elif path.suffix.lower() in SUFFIXES:
        yield path
    else:
        ignored["not images"] += 1


def _fault(path: Path) -> str | None:
    try:
        ImageList([path], least_side=1)[0]
    except ValueError as error:
        return str(error)
    except OSError as error:
        return f"{path}: {error.strerror}"
    return None
