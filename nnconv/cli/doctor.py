import json

import click

from nnconv.cli.options import json_option
from nnconv.cli.output import echo
from nnconv.cli.table import format_facts


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the installation, and tell how to repair it."""
    from nnconv.runtime.diagnosis import diagnose

    facts, faults = diagnose()
    if as_json:
        echo(json.dumps({**facts, "faults": faults}, indent=2))
    else:
        echo(format_facts(facts))
        echo("\n" + ("\n\n".join(faults) or "No faults found."))
    if faults:
        raise click.exceptions.Exit(1)
