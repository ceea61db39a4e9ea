"""Measures only the cases that a change can affect."""

import time
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.audit.impact import Assessor, looks_inert
from multivon_report.core.model.audit import AuditScope, Impact
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.settings import SuiteFile
from multivon_report.core.model.suite import FileUse, Side
from multivon_report.core.model.trial import Purpose
from multivon_report.core.sampling import audit
from multivon_report.core.stages.measure import Measurement, follow_up, measurement_so_far
from multivon_report.core.stages.testbed import Testbed
from multivon_report.core.worker.protocol import ANY_FILE

_MOST_FILES = 300  # each takes git calls to look into, and so large a change affects everything


def measure_audit(testbed: Testbed, files: Sequence[SuiteFile] = ()) -> Measurement:
    inputs, log = testbed.inputs, testbed.log
    assert inputs.repo
    plan = testbed.load_head()
    deadline = time.monotonic() + inputs.settings.audit_seconds
    everything = inputs.changed_since(inputs.diff_base)
    changed = _within_reach(testbed, everything, files)
    project = inputs.repo.relative(inputs.settings.project) or "."
    use = _file_use(testbed, plan, changed)
    if inputs.settings.prepare or inputs.settings.baseline_setup or ANY_FILE in use.probed:
        use |= FileUse(opened=tuple(changed))  # a program may read any file
    assessor = Assessor(inputs.repo, inputs.diff_base, inputs.suite_path, project, use)
    tools = {
        tool
        for suite in filter(None, (plan.head, plan.base))
        for case in suite.cases
        for tool in audit.tools_of(case, suite.side, log)
    }
    impacts = [impact for path in changed[:_MOST_FILES] if (impact := assessor.assess(path, tools))]
    impacts += [Impact(path, "more files") for path in changed[_MOST_FILES:]]
    scope = AuditScope(inputs.diff_base, len(everything), tuple(impacts), len(plan.head.cases))
    if scope.unaffected:
        return evolve(measurement_so_far(testbed, JobFacts()), audit=scope)
    plan = testbed.load_baseline()
    impacts = [_narrowed(impact, plan, assessor) for impact in impacts]

    def run_in_time(keys: Sequence[str]) -> int:
        testbed.sample(audit.within_time(plan, log, keys, deadline, time.monotonic))
        return sum(not log.results(Side.HEAD, key) for key in keys)

    selected, others = audit.select(plan, log, impacts)
    left_out = run_in_time(selected)
    widened = bool(others) and not left_out and audit.worse_but_unclear(plan, log)
    if widened:
        left_out = run_in_time(others)
    scope = evolve(scope, impacts=tuple(impacts), widened=widened, left_out=left_out)
    needs_pairs = any(impact.everything or impact.tools for impact in impacts)
    return evolve(follow_up(testbed, needs_pairs=needs_pairs), audit=scope)


def whole_scope(suites: Sequence[Measurement]) -> AuditScope | None:
    """Of all the job's suites, if it is an audit."""
    if not (scopes := [suite.audit for suite in suites if suite.audit]):
        return None
    impacts = dict.fromkeys(impact for scope in scopes for impact in scope.impacts)
    return evolve(
        scopes[0],
        impacts=tuple(impacts),
        suite_size=sum(scope.suite_size for scope in scopes),
        widened=any(scope.widened for scope in scopes),
        left_out=sum(scope.left_out for scope in scopes),
    )


def _within_reach(
    testbed: Testbed, changed: Sequence[str], files: Sequence[SuiteFile]
) -> list[str]:
    """Leaves out other suites' files and folders, unless this one uses or names them."""
    inputs = testbed.inputs
    assert inputs.repo
    use = testbed.head.files | (testbed.stored.suite.files if testbed.stored else FileUse())
    assessor = Assessor(inputs.repo, inputs.diff_base, inputs.suite_path, ".", use)
    commands = f"{inputs.settings.prepare} {inputs.settings.baseline_setup}"
    homes = {
        path for file in files for path in (file.path, file.settings.project, _home(file.path))
    }
    foreign = [
        name
        for home in homes
        if not (inputs.suite.is_relative_to(home) or inputs.settings.project.is_relative_to(home))
        if (name := inputs.repo.relative(home)) and home.stem not in commands
        if not assessor.may_reach(name)
    ]
    return [p for p in changed if not any(f"{p}/".startswith(f"{name}/") for name in foreign)]


def _home(suite: Path) -> Path:
    return suite.parents[suite.parent.name in ("evals", "eval-bootstrap", "tests")]


def _file_use(testbed: Testbed, plan: Plan, changed: Sequence[str]) -> FileUse:
    stored = testbed.stored
    # A saved run may be older than the code that uses a file; a cached one is of this very base.
    known = stored and plan.baseline is BaselineKind.CACHED and all(stored.trials.values())
    if not known and any(map(looks_inert, changed)):
        testbed.sample(audit.probe(plan, testbed.log))
        if any(t.failure for t in testbed.log if t.request.purpose is Purpose.PROBE):
            # It may have failed on one of those very files.
            return testbed.head.files | FileUse(opened=tuple(changed))
    return testbed.head.files | (stored.suite.files if stored else FileUse())


def _narrowed(impact: Impact, plan: Plan, assessor: Assessor) -> Impact:
    """A data file in which only cases changed affects only those cases."""
    if not (plan.base and impact.everything and impact.lines):
        return impact
    touched = (*plan.cases.added, *plan.cases.removed, *(pair.head for pair in plan.cases.edited))
    if assessor.holds_only_cases(impact, [case.input for case in touched]):
        return evolve(impact, surface="the suite's cases", everything=False)
    return impact
