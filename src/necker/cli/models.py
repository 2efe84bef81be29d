"""Read a command's model file, with the evidence that its options ask for."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import necker
from necker import atomic
from necker.cli.progress import progress_bar

if TYPE_CHECKING:
    from necker.model.network import Network

File = Annotated[
    Path | None,
    Argument(
        metavar="FILE", help="The model: UAI, hypotheses in TOML, or any file that solve reads."
    ),
]
Example = Annotated[bool, Option("--example", help="Use the Necker cube that ships with necker.")]
Evidence = Annotated[
    Path | None,
    Option(
        "--evidence",
        metavar="FILE",
        help="A UAI evidence file. By default, NAME.uai.evid if it lies beside the model.",
    ),
]
NoEvidence = Annotated[
    bool, Option("--no-evidence", help="Leave out the evidence file beside a UAI model.")
]
Temperature = Annotated[
    float, Option("--temperature", "-T", metavar="T", help="States have weight exp(-energy / T).")
]
Method = Annotated[
    str,
    Option(
        "--method",
        metavar="auto|exact|sampling",
        help="Auto is exact where memory and time allow, and otherwise samples.",
    ),
]
Seconds = Annotated[
    float | None,
    Option("--seconds", metavar="S", help="The most time to take. By default, 60."),
]


def choose_file(file: Path | None, example: bool) -> Path:
    """The model named, or the example."""
    from necker.examples import CUBE

    if example == (file is not None):
        raise ValueError("name one FILE, or say --example")
    return file or CUBE


def read_model(
    file: Path,
    outputs: list[Path | None],
    evidence: Path | None,
    no_evidence: bool,
    format: str | None,
    **reading: Any,
) -> "Network":
    """Check that `outputs` can be written, then read the model. Its notes name any evidence."""
    from necker.files.uai import EvidenceWarning, evidence_beside

    if evidence and no_evidence:
        raise ValueError("say --evidence or --no-evidence, not both")
    if file.is_dir():
        raise ValueError(f"{file} is a folder; name a file")
    atomic.check_outputs(outputs, inputs=[file, evidence, evidence_beside(file)])
    with progress_bar(f"reading {file.name!r}"), warnings.catch_warnings():
        warnings.simplefilter("ignore", EvidenceWarning)
        return necker.read(file, format, evidence=False if no_evidence else evidence, **reading)
