"""Write a file whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write, which takes the place of `path` if the block succeeds.

    The temporary name ends in the same suffix, for libraries that choose a format by it.
    """
    path = Path(path)
    if _is_stream(path):
        yield path  # renaming would replace the pipe or device itself
        return
    final = path.resolve()  # keeps a symbolic link pointing at the new content
    draft = final.with_name(f".{os.urandom(6).hex()}.part{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(final, draft)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()
) -> None:
    """Before the work starts, refuse outputs that cannot be written or would destroy a file.

    Entries that are None, as for an option that was not given, are passed over.
    """
    sources = [Path(path) for path in inputs if path is not None]
    taken: list[Path] = []
    for path in (Path(path) for path in outputs if path is not None):
        if _is_stream(path):
            continue
        folder = path.resolve().parent
        if any(_same_file(path, source) for source in sources):
            cause = "it is an input, and would be overwritten"
        elif any(_same_file(path, other) for other in taken):
            cause = "it is named for two outputs"
        elif path.is_dir():
            cause = "it is a folder; name a file"
        elif not folder.is_dir():
            cause = f"there is no folder {path.parent}"
        elif not os.access(folder, os.W_OK | os.X_OK):
            cause = f"the folder {path.parent} is read-only"
        elif path.exists() and not os.access(path, os.W_OK):
            cause = "it is read-only"
        else:
            taken.append(path)
            continue
        raise ValueError(f"cannot write {path}: {cause}")


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()
