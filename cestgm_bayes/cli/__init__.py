"""The `cestgm` command. The numerical libraries are imported only once a subcommand runs."""

import gc
from typing import Annotated

import typer

from cestgm_bayes import __version__
from cestgm_bayes.cli.fit import fit
from cestgm_bayes.cli.simulate import simulate

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(fit)
app.command()(simulate)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cestgm {__version__}")
        raise typer.Exit


@app.callback()
def _shared_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Posterior edge probabilities for the process-wide graph of mixed time series."""


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    try:
        app(prog_name="cestgm")
    finally:
        gc.freeze()  # a last collection would only delay the exit
