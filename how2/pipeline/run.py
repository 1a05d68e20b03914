"""Running commands on a work folder, one after another."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from how2.common.console import say
from how2.common.errors import AllSetAside, How2Error
from how2.common.settings import Values
from how2.common.trust import is_trusted
from how2.pipeline import config, summary
from how2.pipeline.estimate import announce
from how2.pipeline.status import count_stages, next_command, stage_statuses
from how2.processing.decisions.store import Decisions
from how2.records import Failure
from how2.runner.cluster import DaskPool
from how2.runner.corpus import run_on_corpus
from how2.runner.executors import Executor, InProcess, LocalPool, local_pool
from how2.runner.outputs import OutputCheck
from how2.runner.plan import StageStatus
from how2.runner.results import Results
from how2.runner.runner import Runner
from how2.runner.stage import BaseStage, CorpusStage, Options, SourceStage, Stage
from how2.stages import COMMANDS
from how2.workdir.folder import Workdir
from how2.workdir.manifest import DamagedManifest, encode


def run(
    workdir: Workdir,
    command: str,
    arguments: config.Arguments,
    options: Options,
    only: Sequence[str] = (),
    last: str | None = None,
) -> None:
    """Run one command of the pipeline, or for "run" all up to the `last`. `only` names some of its stages."""
    if command not in ("run", first := next(iter(COMMANDS))):
        workdir.require(workdir.videos, first)
    with ExitStack() as stack:
        if workdir.exists():
            stack.enter_context(workdir.locked())
        values, given = arguments.combine(workdir)
        pipeline = stack.enter_context(_Pipeline(workdir, values, replace(options, given=given)))
        pipeline.choose(command, only, last)
        # A command that is refused leaves no new folder behind.
        if not workdir.is_locked:
            stack.enter_context(workdir.locked())
        pipeline.run(alone=command != "run")


class _Pipeline(ExitStack):
    """The stages of one work folder, with the processes and the cluster that they share."""

    def __init__(self, workdir: Workdir, values: Values, options: Options) -> None:
        super().__init__()
        self._workdir, self._values, self._options = workdir, values, options
        self._config = config.build(values)
        self._stages = config.open_stages(workdir, self._config, options)
        self._outputs = self.enter_context(closing(OutputCheck(1 if options.debug else options.jobs)))
        self._last_pool: LocalPool | None = None
        self._chosen: list[BaseStage[Any]] = []
        self._asked_for = False
        self._runners: list[Runner] = []
        self._idle = True
        self._is_estimated = self._is_renewal_announced = False
        # The stage whose settings a failure would be put down to.
        self._on_trial: BaseStage[Any] | None = None

    def choose(self, command: str, only: Sequence[str], until: str | None) -> None:
        """Choose a command's stages, and refuse settings that cannot work."""
        # A user's stage has no command of its own, and runs with the last.
        last, self._asked_for = self._stages[-1].command, bool(only)
        self._chosen = [
            stage
            for stage in self._stages
            if command in ("run", stage.command if stage.command in COMMANDS else last)
            and (stage.name in (only or [stage.name]) or isinstance(stage, CorpusStage))
        ]
        while until and self._chosen[-1].command != until:
            self._chosen.pop()
        if isinstance(source := self._chosen[0], SourceStage) and not source.enabled:
            if command != "run" or not source.manifest.exists():
                raise How2Error(source.nothing_to_do)
            # Another program wrote videos.jsonl, and the later stages work from it.
            self._chosen.remove(source)
        for stage in self._chosen:
            stage.check()

    def run(self, alone: bool) -> None:
        """Run the chosen stages. If that fails, the settings and the last dataset stay as they were."""
        workdir = self._workdir
        before, has_dataset = config.remembered(workdir), workdir.has_dataset()
        # People's lists are tied to their sentences before any stage can number those anew.
        for kind, paths in config.decision_lists(self._config).items():
            # Sentences that cannot be read are mended first, and the ids are tied to them afterwards.
            with suppress(DamagedManifest):
                Decisions(workdir, kind, paths).save()
        for path in config.named_lists(self._config):
            workdir.keep_copy(path)
        if not self._options.force:
            self._outputs.begin([stage for stage in self._chosen if isinstance(stage, Stage)])
        try:
            for command in dict.fromkeys(stage.command for stage in self._chosen):
                self._run_command([stage for stage in self._chosen if stage.command == command], alone)
        except Exception:
            with suppress(OSError, How2Error):
                if has_dataset:
                    self._go_back(before)
                elif self._on_trial:
                    values = config.taken_back(config.remembered(workdir), before, [self._on_trial.name])
                    config.remember(workdir, values)
            raise
        # After the last stage, the summary counts too, and once is enough if nothing has changed.
        if not (self._idle and self._stages[-1] in self._chosen):
            self._count()
        if self._stages[-1] in self._chosen and not self._idle:
            self._cache_table()
        if not alone and self._stages[-1] in self._chosen:
            say(summary.of_run(self._stages, self._idle))
        elif self._stages[-1] in self._chosen:
            say("\n".join(self._stages[-1].summary()))
            if (behind := next_command(stage_statuses(self._stages))) not in (None, "run"):
                say(f"Earlier stages are not up to date, and it lacks their results. Next: how2 {behind}")
        elif has_dataset and not self._idle:
            say("The dataset and its .scp files are out of date until `how2 run` has gone through the rest.")

    def _run_command(self, stages: list[BaseStage[Any]], alone: bool) -> None:
        # A stage that nobody has asked for leaves no trace, unless the command is its own.
        per_video = [
            each for each in stages if isinstance(each, Stage) and not (each.is_unused and stages[1:])
        ]
        for self._on_trial in per_video or stages:
            self._on_trial.prepare()
        # Settings are kept once a stage has accepted them, so that a typing error does not stick.
        config.remember(self._workdir, self._values)
        self._on_trial = None
        try:
            results = [self._run_stage(stage) for stage in per_video]
        except BaseException:
            with suppress(OSError):
                self._finish(stages)
            raise
        self._finish(stages)
        _raise_if_failed(results, alone and stages[0].command in COMMANDS, self._asked_for)

    def _run_stage(self, stage: Stage[Any]) -> tuple[Runner, StageStatus]:
        if not self._idle:
            self._count()
        runner = Runner(stage, self._outputs)
        self._runners.append(runner)
        # A later stage's damaged manifest is that stage's to mend.
        with suppress(DamagedManifest):
            self._announce(runner)
        try:
            status = runner.run(self._open_executor)
        except How2Error:
            # Only loading a model shows that it can be used.
            self._on_trial = stage if stage.device and not runner.changes["done"] else None
            raise
        self._idle &= not runner.changes.total()
        if stage.enabled or stage.command in COMMANDS or runner.changes.total():
            say(summary.of_stage(runner, status))
        return runner, status

    def _announce(self, runner: Runner) -> None:
        """Say once, before the work begins, which older results it may renew and what it will cost."""
        stage, coming = runner.stage, self._chosen[self._chosen.index(runner.stage) :]
        if not (work := {*runner.queue, *(runner.older if runner.will_renew else ())}):
            return
        if runner.will_renew and not self._is_renewal_announced:
            self._is_renewal_announced = True
            counts = [status for each, (status, _) in count_stages(self._stages) if each in coming[1:]]
            say(
                summary.of_renewal(
                    {stage.name: len(runner.older)} | {each.name: each.older for each in counts}
                )
            )
        # The videos' lengths are not known until they are fetched.
        if not (self._is_estimated or isinstance(stage, SourceStage)):
            self._is_estimated = True
            announce([each for each in coming if isinstance(each, Stage)], work)

    def _finish(self, stages: list[BaseStage[Any]]) -> None:
        """Publish a command's failures, and run its stages that take all the videos at once."""
        _write_failures(self._stages, stages[0].command)
        if self._idle:
            # No work has been done, so the input files need no second look.
            stages[0].context.refresh_manifests()
        else:
            stages[0].context.refresh()
        for stage in (each for each in stages if isinstance(each, CorpusStage)):
            ran = run_on_corpus(stage, self._options.force or self._options.resplit)
            if stage is self._stages[-1]:
                self._idle &= not ran
                if not ran:
                    say(f"{stage.name}: nothing to do; the dataset is up to date.")
                if not self._workdir.has_dataset():
                    raise How2Error(
                        "No sentence was kept, so there is no dataset. `how2 status` gives the reasons."
                    )

    def _go_back(self, before: Values) -> None:
        """Put the settings and results of the last dataset back in use. What this run has made is held."""
        workdir, now = self._workdir, config.remembered(self._workdir)
        values = config.taken_back(now, before)
        touched = {
            each.stage.name: each.results for each in self._runners if each.queue or each.changes.total()
        }
        if values == now and not any(each.released for each in touched.values()):
            return
        config.remember(workdir, values)
        stages = config.open_stages(workdir)
        for stage in stages[:-1] if touched else ():
            stage.context.refresh()
            if isinstance(stage, CorpusStage):
                run_on_corpus(stage)
            elif isinstance(stage, Stage) and stage.name in touched:
                Results(stage).restore(touched[stage.name])
                _write_failures(stages, stage.command)
        say("This command failed, so the dataset and settings are as they were. New sources and lists stay.")

    def _count(self) -> None:
        # A later stage's damaged manifest is that stage's to mend.
        with suppress(How2Error):
            count_stages(self._stages)

    def _cache_table(self) -> None:
        """Bring the table of sentences up to date, so that `stats` and a filter answer at once."""
        # Arrow is slow to load.
        from how2.pipeline.table import SentenceTable

        with suppress(How2Error):
            SentenceTable(self._stages[0].context)

    @contextmanager
    def _open_executor(self, videos: int, device: str | None) -> Iterator[Executor]:
        if self._options.debug:
            yield InProcess()
        elif self._options.scheduler or self._config.cluster.kind:
            yield self._cluster
        else:
            pool = self.enter_context(closing(local_pool(self._options.jobs, videos, device)))
            if self._last_pool:
                self._last_pool.hand_over(pool)
            self._last_pool = pool
            try:
                yield pool
            except BaseException:
                pool.close()
                raise
            # A neural network's memory would stay taken.
            if device:
                pool.close()

    @cached_property
    def _cluster(self) -> Executor:
        # It is started when it is first needed, and serves all stages.
        if not (self._options.scheduler or is_trusted(self._workdir.root, self._config.cluster)):
            raise How2Error(
                f"{self._workdir.settings} would submit jobs that you have not set up for this work folder. "
                "Give the `cluster` section with -c, or add `--forget cluster` to run on this machine."
            )
        return self.enter_context(closing(DaskPool(self._options.scheduler, self._config.cluster)))


def _write_failures(stages: Sequence[BaseStage[Any]], command: str) -> None:
    """Renew a command's rows in failures.jsonl. A video gets one, even if several stages failed."""
    manifest = stages[0].workdir.failures
    manifest.mend()
    before = list(manifest)
    rows: dict[str, Failure] = {}
    for stage in (each for each in stages if each.command == command and isinstance(each, Stage)):
        for failure in stage.ledger().failures():
            rows[failure.video_id] = _joined(rows.get(failure.video_id), failure)
    order = {stage.command: number for number, stage in enumerate(stages)}
    others = [failure for failure in before if failure.stage != command and failure.stage in order]
    after = sorted([*others, *rows.values()], key=lambda failure: (failure.video_id, order[failure.stage]))
    if after != before or not manifest.exists():
        manifest.write([encode(after)])


def _joined(first: Failure | None, second: Failure) -> Failure:
    if first is None:
        return second
    graver = second if second.set_aside and not first.set_aside else first
    detail, retryable = f"{first.detail} {second.detail}", first.retryable or second.retryable
    return msgspec.structs.replace(graver, detail=detail, retryable=retryable)


def _raise_if_failed(results: list[tuple[Runner, StageStatus]], alone: bool, asked_for: bool) -> None:
    done, failed = (sum(runner.changes[what] for runner, _ in results) for what in ("done", "failed"))
    usable = [bool(runner.stage.manifest.blocks()) for runner, _ in results]
    # The videos go on without an optional stage.
    is_stuck = any(
        each.set_aside and not each.done and not runner.stage.is_optional for runner, each in results
    )
    if (is_stuck and not any(usable)) or (alone and failed and not done):
        raise AllSetAside(f"Every video that `how2 {results[0][0].stage.command}` tried was set aside.")
    if asked_for and any(
        runner.blocked and not has for (runner, _), has in zip(results, usable, strict=True)
    ):
        raise How2Error("The features that were asked for cannot be made, for the reason above.")
