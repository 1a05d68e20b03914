"""Which of a stage's videos are done, and which are not."""

from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any

from how2.runner.digests import fingerprint
from how2.runner.ledger import Ledger
from how2.runner.stage import Options, Stage


@dataclass
class Plan:
    verdict: str
    # Every video of the stage, in order.
    fingerprints: dict[str, str] = field(default_factory=dict)
    to_work: list[str] = field(default_factory=list)
    to_judge: list[str] = field(default_factory=list)


def make_plan(
    stage: Stage[Any], ledger: Ledger, damaged: Set[str] = frozenset(), running: bool = True
) -> Plan:
    """Unless `running`, it only counts: no download is looked at, and nothing is forced or tried again."""
    plan = Plan(fingerprint(stage.verdict_settings()))
    settings = fingerprint(stage.version, stage.settings())
    options = stage.context.options if running else Options()
    lost = ledger.lost() | damaged
    for video_id, inputs in stage.inputs():
        current = plan.fingerprints[video_id] = fingerprint(settings, inputs)
        entry = ledger.entries.get(video_id)
        if (
            entry is None
            or entry.fingerprint != current
            or video_id in lost
            or options.force
            or (entry.failure and (options.retry_failed or (running and entry.failure.retryable)))
            or (running and not stage.intact(video_id))
        ):
            plan.to_work.append(video_id)
        elif entry.verdict != plan.verdict and entry.rows:
            plan.to_judge.append(video_id)
    stage.context.files.save()
    return plan
