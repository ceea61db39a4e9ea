name: multivon-report
description: Runs a multivon-eval suite on a change and on its baseline, and posts the verdict.
branding:
  icon: check-square
  color: purple

# An empty input is not set, so [tool.multivon-report] in pyproject.toml or the default applies.
inputs:
  suite:
    description: "Python files of the suites, or globs, one a line. Default: all that are found."
  suite-args:
    description: "Arguments for the suite file, quoted as in a shell. Default: none."
  model:
    description: "The function under test. Default: found in the suite file."
  python:
    description: "Interpreter that runs the suite. Default: the first one with multivon-eval."
  baseline:
    description: "Git ref, a saved .json report, or none to run the head alone. MULTIVON_BASELINE_REPORT wins over it. Default: the change's base."
  baseline-python:
    description: "Interpreter that runs the baseline. Default: the head's, with the base's pinned versions."
  baseline-setup:
    description: "Shell command to run in the baseline's worktree first. Default: none."
  prepare:
    description: "Shell command to run on each side first, such as one that builds an index. Default: none."
  shared-files:
    description: "Globs, one a line, of ignored files that both sides read as they are. Default: none."
  fail-on:
    description: "NEVER, PR_NEEDS_REWORK, PR_FIX_THEN_MERGE or ANY_REGRESSION. Default: PR_NEEDS_REWORK."
  runs-per-case:
    description: "Runs of each case on each side. Default: the suite's own, else 3."
  workers:
    description: "Concurrent calls of the model function, per side. Default: the suite's own, else 4."
  evaluator-concurrency:
    description: "Concurrent evaluators per trial. Default: unbounded."
  max-requests:
    description: "Provider requests in flight, over both sides. Default: 32."
  max-cost:
    description: "Stop as INCONCLUSIVE once the job has spent this much. Default: none."
  prices:
    description: "Your own prices, in dollars per million input and output tokens. Default: those of genai-prices."
  timeout:
    description: "Time for one trial, not counting waits in the request queue. Default: 300."
  serial:
    description: "Run one side after the other, for apps that hold a port or a database. true or false. Default: off."
  comment-mode:
    description: "replace, append or off. Default: replace."
  gate-policy:
    description: "YAML file of gate rules. Default: none."
  lockfile:
    description: "A suite.lock to check the suite against. Default: none."
  staleness:
    description: "Repository path for the prompt-drift report. Default: none."
  accept-label:
    description: "A PR or MR label that lets a failing verdict through, visibly. Default: none."
  save-report:
    description: "Save the head's run, to commit as a baseline. With shard, the shard's file. Default: none."
  json:
    description: "Write the Report as JSON. Default: none."
  markdown:
    description: "Write the Report as Markdown. Default: none."
  junit:
    description: "Write the Report as JUnit XML. Default: none."
  html:
    description: "Write the Report as one self-contained page. Default: none."
  cache-dir:
    description: "Where baseline runs and replies are stored. Default: a folder kept with actions/cache."
  no-cache:
    description: "Neither read nor store baseline runs and replies. true or false. Default: off."
  no-replay:
    description: "Send every request, even one that was sent before. true or false. Default: off."
  shard:
    description: "Run one share of the cases and save it, with no verdict. Default: none."
  tag:
    description: "Run only the cases with these tags, one a line. Default: all cases."
  case:
    description: "Run only the cases whose input or id holds one of these texts, one a line. Default: all cases."
  verbose:
    description: "Show what the suite prints, masked, by side and case. true or false. Default: off."
  from-shards:
    description: "Give the verdict on the shards saved under this folder. Default: none."
  publish:
    description: "Post this Report, which another job saved with json, and run no suite. Default: none."
  working-directory:
    description: "The project's folder. Paths in other inputs start here."
    default: "."
  github-token:
    description: "Posts the comment and fetches the baseline. The suite does not get it."
    default: ${{ github.token }}

outputs:
  gate:
    description: PASS, FIX_THEN_MERGE, INCONCLUSIVE or NEEDS_REWORK.
    value: ${{ steps.gate.outputs.gate }}
  pass_rate:
    description: The head's overall pass rate, from 0 to 1.
    value: ${{ steps.gate.outputs.pass_rate }}
  cost_usd:
    description: Dollars that the job spent, or "unknown".
    value: ${{ steps.gate.outputs.cost_usd }}
  comment_url:
    description: The comment's address, if there is one.
    value: ${{ steps.gate.outputs.comment_url }}

runs:
  using: composite
  steps:
    # In PowerShell, since a Windows runner may have no bash.
    - if: runner.os == 'Windows'
      shell: powershell
      run: |
        echo "::error::multivon-report needs a Linux or macOS runner. Use runs-on: ubuntu-latest for this job."
        exit 2

    - id: plan
      shell: bash
      env:
        SUITE: ${{ inputs.working-directory }} ${{ inputs.suite }} ${{ inputs.suite-args }} ${{ inputs.model }} ${{ inputs.shard }}
      run: |
        echo "python=$(bash "$GITHUB_ACTION_PATH/scripts/find-python")" >> "$GITHUB_OUTPUT"
        echo "cache=multivon-report-$(printf %s "$GITHUB_WORKFLOW $GITHUB_JOB $SUITE" | cksum | cut -d' ' -f1)" >> "$GITHUB_OUTPUT"

    - id: python
      if: steps.plan.outputs.python == ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install multivon-report
      shell: bash
      env:
        PYTHON: ${{ steps.plan.outputs.python || steps.python.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/scripts/install" "$RUNNER_TEMP/multivon-report"

    # The event's base.sha can be older than the commit that the gate compares with.
    - id: commits
      if: inputs.no-cache != 'true' && inputs.cache-dir == '' && inputs.publish == ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MULTIVON_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        "$RUNNER_TEMP/multivon-report/bin/python" -I -m multivon_report.providers.github.cache_keys >> "$GITHUB_OUTPUT"

    # Keyed by commit, so that a pull request's own older entry cannot shadow the one that the
    # default branch saved. Both keys match as prefixes. The command checks what it finds inside.
    - if: steps.commits.outputs.base != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/${{ steps.plan.outputs.cache }}
        key: ${{ steps.plan.outputs.cache }}-${{ steps.commits.outputs.own }}-
        restore-keys: ${{ steps.plan.outputs.cache }}-${{ steps.commits.outputs.base }}-

    - id: gate
      name: Gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MULTIVON_GITHUB_TOKEN: ${{ inputs.github-token }}
        MULTIVON_INPUT_SUITE: ${{ inputs.suite }}
        MULTIVON_INPUT_SUITE_ARGS: ${{ inputs.suite-args }}
        MULTIVON_INPUT_MODEL: ${{ inputs.model }}
        MULTIVON_INPUT_PYTHON: ${{ inputs.python }}
        MULTIVON_INPUT_BASELINE: ${{ inputs.baseline }}
        MULTIVON_INPUT_BASELINE_PYTHON: ${{ inputs.baseline-python }}
        MULTIVON_INPUT_BASELINE_SETUP: ${{ inputs.baseline-setup }}
        MULTIVON_INPUT_PREPARE: ${{ inputs.prepare }}
        MULTIVON_INPUT_SHARED_FILES: ${{ inputs.shared-files }}
        MULTIVON_INPUT_FAIL_ON: ${{ inputs.fail-on }}
        MULTIVON_INPUT_RUNS_PER_CASE: ${{ inputs.runs-per-case }}
        MULTIVON_INPUT_WORKERS: ${{ inputs.workers }}
        MULTIVON_INPUT_EVALUATOR_CONCURRENCY: ${{ inputs.evaluator-concurrency }}
        MULTIVON_INPUT_MAX_REQUESTS: ${{ inputs.max-requests }}
        MULTIVON_INPUT_MAX_COST: ${{ inputs.max-cost }}
        MULTIVON_INPUT_PRICES: ${{ inputs.prices }}
        MULTIVON_INPUT_TIMEOUT: ${{ inputs.timeout }}
        MULTIVON_INPUT_SERIAL: ${{ inputs.serial }}
        MULTIVON_INPUT_COMMENT_MODE: ${{ inputs.comment-mode }}
        MULTIVON_INPUT_GATE_POLICY: ${{ inputs.gate-policy }}
        MULTIVON_INPUT_LOCKFILE: ${{ inputs.lockfile }}
        MULTIVON_INPUT_STALENESS: ${{ inputs.staleness }}
        MULTIVON_INPUT_ACCEPT_LABEL: ${{ inputs.accept-label }}
        MULTIVON_INPUT_SAVE_REPORT: ${{ inputs.save-report }}
        MULTIVON_INPUT_JSON: ${{ inputs.json }}
        MULTIVON_INPUT_MARKDOWN: ${{ inputs.markdown }}
        MULTIVON_INPUT_JUNIT: ${{ inputs.junit }}
        MULTIVON_INPUT_HTML: ${{ inputs.html }}
        MULTIVON_INPUT_CACHE_DIR: ${{ inputs.cache-dir || format('{0}/{1}', runner.temp, steps.plan.outputs.cache) }}
        MULTIVON_INPUT_NO_CACHE: ${{ inputs.no-cache }}
        MULTIVON_INPUT_NO_REPLAY: ${{ inputs.no-replay }}
        MULTIVON_INPUT_SHARD: ${{ inputs.shard }}
        MULTIVON_INPUT_TAG: ${{ inputs.tag }}
        MULTIVON_INPUT_CASE: ${{ inputs.case }}
        MULTIVON_INPUT_VERBOSE: ${{ inputs.verbose }}
        MULTIVON_INPUT_FROM_SHARDS: ${{ inputs.from-shards }}
        MULTIVON_INPUT_PUBLISH: ${{ inputs.publish }}
      run: exec "$RUNNER_TEMP/multivon-report/bin/multivon-report" ${MULTIVON_INPUT_PUBLISH:+publish "$MULTIVON_INPUT_PUBLISH"} --provider github

    # Also when a newer push cancels the job, so that the replies it paid for are kept.
    - id: stored
      if: ${{ always() && steps.commits.outputs.base != '' }}
      shell: bash
      env:
        FOLDER: ${{ steps.plan.outputs.cache }}
      run: |
        if [ -n "$(ls -A "$RUNNER_TEMP/$FOLDER" 2>/dev/null)" ]; then echo "any=true" >> "$GITHUB_OUTPUT"; fi

    - if: ${{ always() && steps.stored.outputs.any == 'true' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/${{ steps.plan.outputs.cache }}
        key: ${{ steps.plan.outputs.cache }}-${{ steps.commits.outputs.own }}-${{ github.run_id }}-${{ github.run_attempt }}
