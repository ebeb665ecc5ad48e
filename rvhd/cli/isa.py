from difflib import get_close_matches

import click

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, reference

_WRITERS = {"text": reference.listing, "markdown": reference.markdown}


@click.command(epilog="Example: rvhd isa hv.update.b")
@click.argument("mnemonics", nargs=-1, metavar="[MNEMONIC]...")
@click.option("--format", type=click.Choice(_WRITERS), default="text", show_default=True)
def command(mnemonics: tuple[str, ...], format: str) -> None:
    """List the instructions, or explain some: syntax, encoding and exact behaviour."""
    isa = STANDARD_ISA
    for name in mnemonics:
        if name not in isa.by_mnemonic:
            near = get_close_matches(name, isa.by_mnemonic, n=3)
            hint = f"; did you mean {' or '.join(near)}?" if near else ""
            raise RvhdError(f"there is no instruction '{name}'{hint}")
    explained = "\n".join(reference.explain(isa[name]) for name in mnemonics)
    click.echo(explained or _WRITERS[format](isa), nl=False)
