"""Commands and their parameters, on Click. Related options are passed as one dict."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from necker.cli.exits import guarded

# Whether a path can be read or written is for the library to say.
PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)


class Option(click.Option):
    """An option. The command gets its value by name, or in the dict that `bundle` names."""

    bundle: str | None = None
    heading = "Options"

    def __init__(self, spelling: str, help: str, **details: Any) -> None:
        """`spelling` is as help shows it: flags, then the value's placeholder if it takes one."""
        flags = [word for word in spelling.split() if word.startswith("-")]
        value = " ".join(spelling.split()[len(flags) :])
        details = ({"metavar": value} if value else {"is_flag": True}) | details
        names = [details.pop("name")] if "name" in details else []
        super().__init__([*flags, *names], help=help, **details)

    def get_help_extra(self, ctx: click.Context) -> Any:
        return {"required": "required"} if self.required else {}


def path(name: str, required: bool = True, **details: Any) -> click.Argument:
    """A positional argument that names a file or a folder."""
    return click.Argument([name], type=PATH, required=required, **details)


def bundle(name: str, heading: str, *options: Option) -> list[Option]:
    """Options that help lists under `heading`, and that a command gets as the dict `name`."""
    for option in options:
        option.bundle, option.heading = name, heading
    return list(options)


class Command(click.Command):
    """A command that gathers its bundles, and ends without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        for option in self.params:
            if isinstance(option, Option) and option.bundle and option.name:
                ctx.params.setdefault(option.bundle, {})[option.name] = ctx.params.pop(option.name)
        with guarded():
            return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for option in self.params:
            if isinstance(option, Option) and (row := option.get_help_record(ctx)):
                sections.setdefault(option.heading, []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def command(*parameters: click.Parameter) -> Callable[[Callable[..., None]], Command]:
    """Make a command of a function, whose name and docstring it takes."""

    def make(function: Callable[..., None]) -> Command:
        summary = (function.__doc__ or "").partition("\n")[0]
        return Command(
            function.__name__,
            None,
            function,
            list(parameters),
            function.__doc__,
            short_help=summary,
        )

    return make


def options_given() -> set[str]:
    """The options that the user has typed, each by its first flag."""
    ctx = click.get_current_context()
    return {
        option.opts[0]
        for option in ctx.command.params
        if isinstance(option, Option)
        and ctx.get_parameter_source(option.name or "") == ParameterSource.COMMANDLINE
    }
