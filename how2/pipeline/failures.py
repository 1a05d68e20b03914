"""failures.jsonl, which shows what the stages' ledgers hold."""

from msgspec.structs import replace

from how2.pipeline.steps import COMMANDS, stages_of
from how2.records import Failure
from how2.runner.ledger import Ledger
from how2.runner.stage import Context
from how2.workdir.manifest import encode


def publish_failures(context: Context, command: str) -> None:
    """Renew one command's rows. A video gets one per command, even if several of its parts failed."""
    manifest = context.workdir.failures
    manifest.mend()
    before = list(manifest)
    rows: dict[str, Failure] = {}
    for stage in stages_of(command):
        for failure in Ledger(context.workdir, stage.name, stage(context).manifest).failures():
            rows[failure.video_id] = (
                _joined(rows[failure.video_id], failure) if failure.video_id in rows else failure
            )
    others = [failure for failure in before if failure.stage != command]
    order = {name: number for number, name in enumerate(COMMANDS)}
    after = sorted(
        [*others, *rows.values()], key=lambda failure: (failure.video_id, order.get(failure.stage, 0))
    )
    if after != before or not manifest.exists():
        manifest.write([encode(after)])


def _joined(first: Failure, second: Failure) -> Failure:
    graver = second if second.set_aside and not first.set_aside else first
    return replace(
        graver, detail=f"{first.detail} {second.detail}", retryable=first.retryable or second.retryable
    )
