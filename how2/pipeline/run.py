"""Running commands on a work folder, one after another."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from how2 import config
from how2.common.console import say
from how2.common.errors import How2Error
from how2.pipeline import summary
from how2.pipeline.failures import publish_failures
from how2.pipeline.settings import Given, settle
from how2.pipeline.standing import count
from how2.pipeline.steps import stages_of
from how2.runner.executors import Executors
from how2.runner.inventory import Inventory
from how2.runner.runner import Runner, Tally
from how2.runner.stage import Context, Options, Stage
from how2.stages.assemble import assemble
from how2.stages.features import join_features
from how2.workdir.folder import Workdir

_NO_SOURCE = "There is nothing to fetch. Name a folder, file or URL, or use --sample, --search or --subset."


def run(
    workdir: Workdir, commands: Sequence[str], given: Given, options: Options, only: Sequence[str] = ()
) -> None:
    """`only` names the kinds of features to extract, if not all."""
    new = given.settings(workdir)
    fetch = config.build(new).fetch
    if commands[0] != "fetch":
        workdir.require(workdir.videos, "fetch")
    elif not (fetch.has_sources or workdir.settings.exists() or workdir.videos.exists()):
        raise How2Error(_NO_SOURCE)
    with workdir.locked():
        settings = settle(workdir, given, new)
        context = Context(
            workdir, config.build(settings), replace(options, named=(*fetch.sources, *fetch.searches))
        )
        with Executors(context) as executors, closing(Inventory(options.jobs)) as inventory:
            # Settings are kept once a stage has accepted them, so that a typing error does not stick.
            pipeline = _Pipeline(context, executors, inventory, lambda: config.remember(workdir, settings))
            pipeline.run(commands, only)


class _Pipeline:
    def __init__(
        self,
        context: Context,
        executors: Executors,
        inventory: Inventory,
        accept_settings: Callable[[], None],
    ) -> None:
        self._context = context
        self._executors = executors
        self._inventory = inventory
        self._accept_settings = accept_settings
        self._idle = True

    def run(self, commands: Sequence[str], only: Sequence[str]) -> None:
        alone = len(commands) == 1
        for stage in (kind(self._context) for command in commands for kind in stages_of(command)):
            stage.check_settings()
            if not (alone or self._context.options.force):
                self._inventory.begin(stage)
        for command in commands:
            if command == "assemble":
                self._assemble(alone)
            elif command != "fetch" or self._context.config.fetch.has_sources:
                self._run_stages(command, only, alone)
            # A videos.jsonl that another program wrote has no sources, and the later stages work from it.
            elif alone or not self._context.workdir.videos.exists():
                raise How2Error(_NO_SOURCE)
        self._count()
        if not alone:
            say(summary.closing(self._context.workdir, self._idle))

    def _run_stages(self, command: str, only: Sequence[str], alone: bool) -> None:
        context = self._context
        stages = [stage(context) for stage in stages_of(command) if not only or stage.name in only]
        for stage in stages:
            stage.prepare()
        self._accept_settings()
        try:
            tallies = [self._run_stage(stage) for stage in stages]
        except BaseException:
            with suppress(OSError):
                self._publish(command)
            raise
        self._publish(command)
        _raise_if_failed(command, tallies, alone, asked_for=bool(only))

    def _run_stage(self, stage: Stage[Any]) -> Tally:
        if not self._idle:
            self._count()
        tally = Runner(stage, self._inventory).run(self._executors)
        self._idle &= tally.idle
        say(summary.of_stage(stage, tally))
        return tally

    def _count(self) -> None:
        # A later stage's damaged manifest is that stage's to mend.
        with suppress(How2Error):
            count(self._context)

    def _publish(self, command: str) -> None:
        publish_failures(self._context, command)
        if command == "extract-features":
            join_features(self._context.workdir, self._context.config)

    def _assemble(self, alone: bool) -> None:
        workdir = self._context.workdir
        worked = assemble(self._context)
        self._accept_settings()
        self._idle &= not worked
        if not worked:
            say("assemble: nothing to do; the dataset is up to date.")
        if alone:
            say(summary.of_dataset(workdir) + summary.reminder(self._context))
        if not any(member.split for member in workdir.members):
            raise How2Error("No sentence was kept, so there is no dataset. `how2 status` gives the reasons.")


def _raise_if_failed(command: str, tallies: list[Tally], alone: bool, asked_for: bool) -> None:
    tried, failed = sum(tally.tried for tally in tallies), sum(tally.failed for tally in tallies)
    nothing_left = any(tally.failures for tally in tallies) and not any(tally.usable for tally in tallies)
    if nothing_left or (alone and 0 < tried == failed):
        raise How2Error(f"Every video that `how2 {command}` tried was set aside.")
    if asked_for and any(tally.obstacles and not tally.usable for tally in tallies):
        raise How2Error("The features that were asked for cannot be made, for the reason above.")
