import os
from contextlib import nullcontext
from pathlib import Path
from tempfile import mkdtemp

import click

from how2.cli.options import workdir_option
from how2.workdir.folder import Workdir


@click.command()
@workdir_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def verify(workdir: Workdir, as_json: bool) -> None:
    """Check every file, and account for what is held of How2.

    The exit status is 1 if a file is damaged, or fails an official checksum that it should pass.
    """
    import msgspec

    from how2 import config
    from how2.runner.stage import Context, Options
    from how2.tools.verify.findings import as_text, examine

    workdir.require(workdir.videos, "fetch")
    writable = os.access(workdir.root, os.W_OK)
    # Files that a running stage is replacing would pass for damaged.
    with workdir.locked() if writable else nullcontext():
        lists = (workdir.root if writable else Path(mkdtemp())) / "account"
        findings = examine(Context(workdir, config.load(workdir), Options()), lists)
    click.echo(msgspec.json.format(msgspec.json.encode(findings)) if as_json else as_text(findings))
    click.get_current_context().exit(0 if findings.ok else 1)
