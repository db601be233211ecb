"""What every command shares: `--config`, `--log`, and the refusal of a repeated option."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from selection.base.errors import InputError
from selection.cli.config import read_config
from selection.cli.log_file import write_log
from selection.cli.options import create_job_option, set_parameters


class _ConfigurableCommand(TyperCommand):
    """A command with defaults from `--config`, which rejects a repeated option or an empty path."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, options = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(options).items():
            # Otherwise the last value would silently override the others.
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise InputError(f"{option.opts[0]} takes one value; got {count}. Give it once.")
        for parameter in self.params:
            # As from an unset shell variable. `Path("")` would be the working directory.
            if values.get(parameter.name) == "" and _is_path(parameter):
                raise InputError(f"{parameter.opts[0]} takes a path; got an empty string.")
        if "config" in values and "help" not in values:
            ctx.default_map = read_config(Path(values["config"]).expanduser(), ctx, values)
        return super().parse_args(ctx, args)


def _is_path(parameter: Any) -> bool:
    return parameter.type_descriptor.item_type is Path


def register_command(app: typer.Typer, name: str) -> Callable[[Any], Any]:
    """Return a decorator that adds a function to `app` as `name`, with the shared options."""

    def decorate_command(command: Callable[..., None]) -> Any:
        def run_command(
            *,
            config: Annotated[
                Path | None, create_job_option("A TOML file of options. Flags override it.")
            ] = None,
            log: Annotated[
                str | None, create_job_option("A file to append a log to; - for standard error.")
            ] = None,
            log_level: Annotated[
                Literal["debug", "info", "warning", "error"],
                create_job_option("The lowest level that --log records. Default: info."),
            ] = "info",
            **values: Any,
        ) -> None:
            with write_log(log, log_level):
                command(**values)

        *shared_parameters, _ = inspect.signature(run_command).parameters.values()
        parameters = [*inspect.signature(command).parameters.values(), *shared_parameters]
        set_parameters(functools.update_wrapper(run_command, command), parameters)
        return app.command(name, cls=_ConfigurableCommand)(run_command)

    return decorate_command
