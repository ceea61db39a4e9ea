"""Runs --baseline-setup and --prepare, once for all the suites that have them alike."""

from collections.abc import Sequence

from multivon_report.core.model.findings import Finding
from multivon_report.core.model.settings import Settings
from multivon_report.core.model.suite import Side
from multivon_report.core.runner.pool import Pool
from multivon_report.core.stages.commons import Commons
from multivon_report.core.stages.worlds import Worlds


def set_up(
    pools: Sequence[Pool], settings: Settings, worlds: Worlds, commons: Commons
) -> Finding | None:
    """A pool whose command fails has a failure. Returns why the sides cannot be compared."""
    commands: dict[Side, str | None] = dict.fromkeys(Side, settings.prepare)
    if settings.proposed.base_prepare is not None:
        commands[Side.BASELINE] = settings.proposed.base_prepare
    keys = {
        pool: (
            pool.checkout.cwd,
            pool.checkout.python,
            settings.baseline_setup,
            commands[pool.side],
        )
        for pool in pools
        if pool.checkout and (settings.baseline_setup or commands[pool.side])
    }
    ours = [pool for pool, key in keys.items() if key not in commons.commands]
    commons.commands |= dict.fromkeys(map(keys.get, ours))
    problem = None
    try:
        problem = _run(ours, commands, settings, worlds, commons)
    finally:
        commons.commands |= {
            keys[p]: (p.failure, problem if p.side is Side.BASELINE else None) for p in ours
        }
    for pool, key in keys.items():
        while (result := commons.commands[key]) is None:
            commons.runner.wait()
        if result[0]:
            pool.fail(result[0])
        problem = problem or result[1]
    return problem


def _run(
    pools: Sequence[Pool],
    commands: dict[Side, str | None],
    settings: Settings,
    worlds: Worlds,
    commons: Commons,
) -> Finding | None:
    worktrees = [p for p in pools if p.checkout and p.checkout.root != p.checkout.home]
    base = next((pool for pool in worktrees if pool.side is Side.BASELINE), None)
    build = worlds.watch_setup() if base else None
    if settings.baseline_setup:
        commons.runner.run_command(worktrees, "--baseline-setup", settings.baseline_setup)
    for command in filter(None, dict.fromkeys(commands.values())):
        theirs = [pool for pool in pools if commands[pool.side] == command]
        commons.runner.run_command(theirs, "--prepare", command)
    return (
        build.stale_artefact() or build.overwritten()
        if build and base and not base.failure
        else None
    )
