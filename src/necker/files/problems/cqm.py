"""dimod's file of a constrained quadratic model, through dimod's own reader."""

from dataclasses import replace
from io import BytesIO

from necker.files.problem_file import ProblemFile
from necker.files.problems import programs
from necker.model.network import Network

MAGIC = b"DIMODCQM"


def read(source: ProblemFile) -> Network:
    """The model as `Network.from_dimod` takes it. Its soft weights are prices in either sense."""
    from necker.model.program_network import program_of

    if source.meaning or source.vartype:
        raise source.error("the file states each variable's type; no other meaning applies")
    try:
        import dimod
    except ImportError:
        raise source.error("reading a CQM file needs dimod; install necker[dimod]") from None
    content = source.whole()
    try:
        model = dimod.ConstrainedQuadraticModel.from_file(BytesIO(content))
    except Exception as error:  # dimod passes on whatever zipfile, json and NumPy raise
        raise source.error(f"this is no whole and sound CQM file: {error}") from None
    network = Network.from_dimod(model)
    source.notes += network.notes
    program, scale = program_of(network), -1.0 if source.maximize else 1.0
    program = replace(program, costs=scale * program.costs, offset=scale * program.offset)
    return programs.network(source, "a dimod constrained model", program, scale)
