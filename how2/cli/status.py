import shlex

import click

from how2.cli.options import expect_many_records, workdir_option
from how2.workdir.folder import Workdir


@click.command()
@workdir_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(workdir: Workdir, as_json: bool) -> None:
    """Show what each stage has done, and what to type next."""
    import json

    from how2 import config
    from how2.common.console import table
    from how2.pipeline.standing import next_command, survey
    from how2.pipeline.summary import listed
    from how2.runner.stage import Context, Options

    expect_many_records()
    standings = survey(Context(workdir, config.load(workdir), Options()))
    command = next_command(standings) or next((each.command for each in standings if each.retryable), None)
    is_new = not (workdir.settings.exists() or workdir.videos.exists())
    line = f"how2 {'run SOURCE' if is_new else command or 'report'} -w {shlex.quote(str(workdir.root))}"
    if as_json:
        click.echo(json.dumps({"stages": [vars(each) for each in standings], "next": line}, indent=2))
        return
    rows = [("stage", "done", "waiting", "set aside", "")]
    for each in standings:
        flagged = f"flagged: {listed(each.flagged)}" if each.flagged else ""
        reasons = "; ".join(filter(None, [listed(each.set_aside), flagged]))
        name = each.name if each.name == each.command else f"{each.command}: {each.name}"
        rows.append(
            (name, f"{each.done:,}", f"{each.waiting:,}", f"{sum(each.set_aside.values()):,}", reasons)
        )
    notes = [f"{each.name}: {each.obstacle}" for each in standings if each.obstacle]
    click.echo("\n".join([table(rows, "<>>><"), "", *notes, f"Next: {line}"]))
