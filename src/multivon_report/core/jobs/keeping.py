"""Which runs a finished job stores: in the cache, and for --save-report."""

from multivon_report.core.analysis import coverage
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.gate import reasons_for_doubt
from multivon_report.core.files import write_whole
from multivon_report.core.jobs.job import Job
from multivon_report.core.log import warn
from multivon_report.core.storage.saved_run import run_data, to_text


def keep_runs(job: Job, evidence: Evidence) -> None:
    inputs, head = job.inputs, evidence.comparison.head
    conclusive = not reasons_for_doubt(evidence)
    head_is_sound = not (
        job.broker.budget_stop or job.problems or coverage.gaps(Comparison(None, head))
    )
    if conclusive:
        job.base.store()
    if job.cache and inputs.repo and inputs.change.on_default_branch and head_is_sound:
        untracked_in_use = {*head.files.imported, *head.files.opened} & {
            *inputs.changed_since(inputs.commit)
        }
        if not (untracked_in_use or inputs.repo.edited_since(inputs.commit)):
            job.cache.write(inputs.commit, inputs.suite_path, head)
    if not (path := inputs.settings.save_report):
        return
    if head_is_sound and (conclusive or not path.exists()):
        write_whole(path, to_text(run_data(head)))
    else:
        fix = " To start afresh, delete the file first." if head_is_sound else ""
        warn(f"{path} was not written, since the run was inconclusive.{fix}")
