"""Running commands on a work folder, one after another."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from how2.common.console import say
from how2.common.errors import How2Error
from how2.common.files import atomic_folder, bundled
from how2.common.settings import Values
from how2.pipeline import config, summary
from how2.pipeline.estimate import announce
from how2.pipeline.status import count_stages, next_command, stage_statuses
from how2.records import Failure
from how2.runner.cluster import DaskPool
from how2.runner.executors import Executor, InProcess, LocalPool, local_pool
from how2.runner.held import held_videos
from how2.runner.ledger import Ledger
from how2.runner.outputs import OutputCheck
from how2.runner.plan import StageStatus
from how2.runner.runner import Runner, run_on_corpus
from how2.runner.stage import BaseStage, CorpusStage, Options, Stage
from how2.stages.fetch import SAMPLE
from how2.workdir.folder import Workdir
from how2.workdir.manifest import DamagedManifest, encode

_NO_SOURCE = (
    "There is nothing to fetch. Name a folder, file or URL, or use --sample, --search, --subset or --recipe."
)


def run(
    workdir: Workdir, command: str, arguments: config.Arguments, options: Options, only: Sequence[str] = ()
) -> None:
    """Run one command of the pipeline, or all of them for "run". `only` names some of its stages."""
    new = arguments.new_settings(workdir)
    fetch = config.build(new).fetch
    if command not in ("run", "fetch"):
        workdir.require(workdir.videos, "fetch")
    elif not (fetch.has_sources or workdir.settings.exists() or workdir.videos.exists()):
        raise How2Error(_NO_SOURCE)
    with workdir.locked():
        values = config.combine(workdir, new, arguments.forget)
        if arguments.sample and not (workdir.root / SAMPLE).exists():
            # A copy keeps the corpus whole when how2 is upgraded or installed elsewhere.
            with atomic_folder(workdir.root / SAMPLE) as folder:
                shutil.copytree(bundled("sample"), folder, dirs_exist_ok=True)
        options = replace(options, named=(*fetch.sources, *fetch.searches), changed=tuple(new))
        with _Pipeline(workdir, values, options) as pipeline:
            if command == "run":
                pipeline.run_all()
            else:
                pipeline.run_one(command, only)


class _Pipeline(ExitStack):
    """The stages of one work folder, with the processes and the cluster that they share."""

    def __init__(self, workdir: Workdir, values: Values, options: Options) -> None:
        super().__init__()
        self._workdir, self._values, self._options = workdir, values, options
        self._config = config.build(values)
        self._stages = config.open_stages(workdir, self._config, options)
        self._outputs = self.enter_context(closing(OutputCheck(1 if options.debug else options.jobs)))
        self._idle = True
        self._last_pool: LocalPool | None = None
        # The stages that are to run, until their cost has been announced.
        self._unannounced: list[Stage[Any]] = []
        self._remembered = config.remembered(workdir)

    def run_all(self) -> None:
        """Run every command in order."""
        self._begin(self._stages)
        if not self._options.force:
            self._outputs.begin([stage for stage in self._stages if isinstance(stage, Stage)])
        for command in dict.fromkeys(stage.command for stage in self._stages):
            # A videos.jsonl that another program wrote has no sources, and the later stages work from it.
            if command != "fetch" or self._config.fetch.has_sources or not self._workdir.videos.exists():
                self._run_command(command, (), alone=False)
        self._count()
        say(summary.of_run(self._workdir, self._idle))
        if (wanted := self._config.fetch.translation_codes) and not self._idle:
            say(summary.of_translations(self._workdir, wanted))
        if held := summary.of_held(held_videos(self._stages)):
            say(held)

    def run_one(self, command: str, only: Sequence[str]) -> None:
        """Run one command."""
        self._begin([stage for stage in self._stages if stage.command == command], only)
        self._run_command(command, only, alone=True)
        self._count()

    def _begin(self, to_run: Sequence[BaseStage[Any]], only: Sequence[str] = ()) -> None:
        chosen = (
            stage for stage in to_run if stage.name in (only or [stage.name]) and stage.command != "fetch"
        )
        self._unannounced = [stage for stage in chosen if isinstance(stage, Stage)]
        for stage in to_run:
            stage.check()
        for stage in self._stages:
            # Sentences that cannot be read are mended first, and the ids are tied to them afterwards.
            with suppress(DamagedManifest):
                stage.read_lists()
        for path in config.named_lists(self._values):
            self._workdir.keep_copy(path)

    def _run_command(self, command: str, only: Sequence[str], alone: bool) -> None:
        if command == "fetch" and not self._config.fetch.has_sources:
            raise How2Error(_NO_SOURCE)
        stages = [stage for stage in self._stages if stage.command == command]
        per_video = [
            stage for stage in stages if isinstance(stage, Stage) and stage.name in (only or [stage.name])
        ]
        for stage in per_video or stages:
            with self._trying_model(stage, lambda: False):
                stage.prepare()
        # Settings are kept once a stage has accepted them, so that a typing error does not stick.
        config.remember(self._workdir, self._values)
        try:
            results = [self._run_stage(stage) for stage in per_video]
        except BaseException:
            with suppress(OSError):
                self._finish(command, alone)
            raise
        self._finish(command, alone)
        _raise_if_failed(command, results, alone, asked_for=bool(only))

    def _run_stage(self, stage: Stage[Any]) -> tuple[Runner, StageStatus]:
        if not self._idle:
            self._count()
        runner = Runner(stage, self._outputs)
        if runner.queue and stage in self._unannounced:
            coming, self._unannounced = self._unannounced[self._unannounced.index(stage) :], []
            # A later stage's damaged manifest is that stage's to mend.
            with suppress(DamagedManifest):
                announce(coming, set(runner.queue))
        with self._trying_model(stage, lambda: runner.changes["done"] > 0):
            status = runner.run(self._open_executor)
        self._idle &= not runner.changes.total()
        say(summary.of_stage(runner, status))
        return runner, status

    @contextmanager
    def _trying_model(self, stage: BaseStage[Any], has_worked: Callable[[], bool]) -> Iterator[None]:
        """Take back a stage's new settings if its model fails. Only loading one shows that it can be used."""
        try:
            yield
        except How2Error:
            if isinstance(stage, Stage) and stage.device and not has_worked():
                values = config.remembered(self._workdir)
                values.pop(stage.name, None)
                before = {name: each for name, each in self._remembered.items() if name == stage.name}
                config.remember(self._workdir, values | before)
            raise

    def _finish(self, command: str, alone: bool) -> None:
        """Publish a command's failures, and run its stages that take all the videos at once."""
        self._write_failures(command)
        self._stages[0].context.refresh()
        for stage in self._stages:
            if stage.command == command and isinstance(stage, CorpusStage):
                is_dataset = stage.manifest is self._workdir.members
                ran = run_on_corpus(stage, self._options.force or (is_dataset and self._options.resplit))
                if is_dataset:
                    self._report_dataset(ran, alone)

    def _report_dataset(self, written: bool, alone: bool) -> None:
        self._idle &= not written
        if not written:
            say("assemble: nothing to do; the dataset is up to date.")
        if alone:
            say(summary.of_dataset(self._workdir))
            if (behind := next_command(stage_statuses(self._stages))) not in (None, "run"):
                say(f"Earlier stages are not up to date, and it lacks their results. Next: how2 {behind}")
        if not any(member.split for member in self._workdir.members):
            raise How2Error("No sentence was kept, so there is no dataset. `how2 status` gives the reasons.")

    def _write_failures(self, command: str) -> None:
        """Renew a command's rows in failures.jsonl. A video gets one, even if several stages failed."""
        stages = [stage for stage in self._stages if stage.command == command and isinstance(stage, Stage)]
        manifest = self._workdir.failures
        manifest.mend()
        before = list(manifest)
        rows: dict[str, Failure] = {}
        for stage in stages:
            for failure in Ledger(self._workdir, stage.name, stage.manifest).failures():
                rows[failure.video_id] = _joined(rows.get(failure.video_id), failure)
        order = {stage.command: number for number, stage in enumerate(self._stages)}
        others = [failure for failure in before if failure.stage != command and failure.stage in order]
        after = sorted(
            [*others, *rows.values()], key=lambda failure: (failure.video_id, order[failure.stage])
        )
        if after != before or not manifest.exists():
            manifest.write([encode(after)])

    def _count(self) -> None:
        # A later stage's damaged manifest is that stage's to mend.
        with suppress(How2Error):
            count_stages(self._stages)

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
        return self.enter_context(closing(DaskPool(self._options.scheduler, self._config.cluster)))


def _joined(first: Failure | None, second: Failure) -> Failure:
    if first is None:
        return second
    graver = second if second.set_aside and not first.set_aside else first
    detail, retryable = f"{first.detail} {second.detail}", first.retryable or second.retryable
    return msgspec.structs.replace(graver, detail=detail, retryable=retryable)


def _raise_if_failed(
    command: str, results: list[tuple[Runner, StageStatus]], alone: bool, asked_for: bool
) -> None:
    done, failed = (sum(runner.changes[what] for runner, _ in results) for what in ("done", "failed"))
    usable = [bool(runner.stage.manifest.blocks()) for runner, _ in results]
    nothing_left = any(status.set_aside and not status.done for _, status in results) and not any(usable)
    # Videos that have their own text go on without `transcribe`.
    if (nothing_left and command != "transcribe") or (alone and failed and not done):
        raise How2Error(f"Every video that `how2 {command}` tried was set aside.")
    if asked_for and any(
        runner.blocked and not has for (runner, _), has in zip(results, usable, strict=True)
    ):
        raise How2Error("The features that were asked for cannot be made, for the reason above.")
