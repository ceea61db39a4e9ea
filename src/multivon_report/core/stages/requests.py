"""What the model saw differently, fit to be shown."""

from collections.abc import Sequence

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.requests import partings
from multivon_report.core.model.report import RequestChange
from multivon_report.core.model.suite import Side
from multivon_report.core.model.text import shorten
from multivon_report.core.redaction.masking import mask
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.stages.testbed import Testbed
from multivon_report.core.worker import protocol

_MOST_GROUPS = 5
_LONGEST_LINE, _CONTEXT = 300, 60  # characters


def changed_requests(testbed: Testbed) -> tuple[RequestChange, ...]:
    plan = testbed.plan()
    if not (plan.runnable and any(trial.sent for trial in testbed.log)):
        return ()
    groups = partings(Comparison(plan, testbed.log))[:_MOST_GROUPS]
    texts = [[line[1:] for line in group.lines] for group in groups]
    verdicts = [[[True] * len(lines) for lines in texts]]
    # The base's PII evaluators count too, if the change has removed or redefined one.
    for side in {Side.HEAD, *(check.side for check in plan.pii_checks(Side.HEAD))}:
        if any(texts):
            found = testbed.scan(protocol.Scan(texts=texts), side).cleared
            verdicts.append(found or [[False] * len(lines) for lines in texts])
    testbed.learn_secrets()
    changes = []
    for group, *by_side in zip(groups, *verdicts, strict=True):
        lines = [
            mask(line) if all(cleared) else line[0] + protocol.WITHHELD
            for line, *cleared in zip(group.lines, *by_side, strict=True)
        ]
        ids = tuple(excerpt(case.id) or case.key for case in group.cases)
        changes.append(
            RequestChange(ids, group.call, "\n".join(_focused(n, lines) for n in range(len(lines))))
        )
    return tuple(changes)


def _focused(position: int, lines: Sequence[str]) -> str:
    """A long line is cut to where it parts from the other side's most similar one."""
    mark, text = lines[position][0], lines[position][1:]
    others = [line[1:] for line in lines if {line[0], mark} == {"-", "+"}]
    shared = max((_shared_start(text, other) for other in others), default=0)
    label = text.partition(": ")[0]
    if len(text) > _LONGEST_LINE and shared > len(label) + _CONTEXT:
        text = f"{label}: …{text[shared - _CONTEXT :]}"
    return mark + shorten(text, _LONGEST_LINE)


def _shared_start(one: str, other: str) -> int:
    return next(
        (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b),
        min(len(one), len(other)),
    )
