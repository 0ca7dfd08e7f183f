"""`cestgm simulate`: a path of the process in a model file."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cestgm_bayes.cli.console import plain_messages
from cestgm_bayes.cli.output import require_writable
from cestgm_bayes.files import written_whole


def simulate(
    model: Annotated[Path, Argument(metavar="MODEL.toml", help="A model file.")],
    rows: Annotated[int, Option(min=1, metavar="N", help="The length of the path.")] = 500,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Repeats a path exactly.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file; - for standard output.")] = Path("-"),
) -> None:
    """Draw a stationary path of a process, as CSV."""
    with plain_messages():
        from cestgm_bayes.process import Process

        process = Process.from_toml(model)
        if str(out) == "-":
            process.simulate(rows, seed).to_csv(sys.stdout, index=False, lineterminator="\n")
            return
        require_writable(out.parent, [out.name], model)
        with written_whole(out) as temporary:
            process.simulate(rows, seed).to_csv(temporary, index=False)
