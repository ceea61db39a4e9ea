# Include this file to gate merge requests with multivon-report. docs/gitlab.md has examples.
# An empty input is not set, so [tool.multivon-report] in pyproject.toml or the default applies.
spec:
  inputs:
    job-name:
      description: "Give each inclusion its own."
      default: multivon-report
      regex: ^[A-Za-z0-9_-]+$
    stage:
      default: test
    image:
      description: "Needs git, bash and Python 3.11 or later."
      default: python:3.12
    install-source:
      description: "Your copy of multivon-report: git+https://github.com/YOUR-ORG/multivon-report@COMMIT, a folder or a wheel."
    on-tags:
      description: "Gate tag pipelines too. true or false."
      default: "false"
    setup:
      description: "Shell command that installs your project's dependencies first."
      default: ""
    working-directory:
      description: "The project's folder. Paths in other inputs start here."
      default: "."
    output-prefix:
      description: "Start of the dotenv names, as in MULTIVON_GATE."
      default: MULTIVON
      regex: ^[A-Za-z0-9_]+$
    suite:
      description: "Python files of the suites, or globs, one a line. Default: all that are found."
      default: ""
    suite-args:
      description: "Arguments for the suite file, quoted as in a shell. Default: none."
      default: ""
    model:
      description: "The function under test. Default: found in the suite file."
      default: ""
    python:
      description: "Interpreter that runs the suite. Default: the first one with multivon-eval."
      default: ""
    baseline:
      description: "Git ref, a saved .json report, or none to run the head alone. MULTIVON_BASELINE_REPORT wins over it. Default: the change's base."
      default: ""
    baseline-python:
      description: "Interpreter that runs the baseline. Default: the head's, with the base's pinned versions."
      default: ""
    baseline-setup:
      description: "Shell command to run in the baseline's worktree first. Default: none."
      default: ""
    prepare:
      description: "Shell command to run on each side first, such as one that builds an index. Default: none."
      default: ""
    shared-files:
      description: "Globs, one a line, of ignored files that both sides read as they are. Default: none."
      default: ""
    fail-on:
      description: "NEVER, PR_NEEDS_REWORK, PR_FIX_THEN_MERGE or ANY_REGRESSION. Default: PR_NEEDS_REWORK."
      default: ""
    runs-per-case:
      description: "Runs of each case on each side. Default: the suite's own, else 3."
      default: ""
    workers:
      description: "Concurrent calls of the model function, per side. Default: the suite's own, else 4."
      default: ""
    evaluator-concurrency:
      description: "Concurrent evaluators per trial. Default: unbounded."
      default: ""
    max-requests:
      description: "Provider requests in flight, over both sides. Default: 32."
      default: ""
    max-cost:
      description: "Stop as INCONCLUSIVE once the job has spent this much. Default: none."
      default: ""
    prices:
      description: "Your own prices, in dollars per million input and output tokens. Default: those of genai-prices."
      default: ""
    timeout:
      description: "Time for one trial, not counting waits in the request queue. Default: 300."
      default: ""
    serial:
      description: "Run one side after the other, for apps that hold a port or a database. true or false. Default: off."
      default: ""
    comment-mode:
      description: "replace, append or off. Default: replace."
      default: ""
    gate-policy:
      description: "YAML file of gate rules. Default: none."
      default: ""
    lockfile:
      description: "A suite.lock to check the suite against. Default: none."
      default: ""
    staleness:
      description: "Repository path for the prompt-drift report. Default: none."
      default: ""
    accept-label:
      description: "A PR or MR label that lets a failing verdict through, visibly. Default: none."
      default: ""
    save-report:
      description: "Save the head's run, to commit as a baseline. With shard, the shard's file. Default: none."
      default: ""
    no-cache:
      description: "Neither read nor store baseline runs and replies. true or false. Default: off."
      default: ""
    no-replay:
      description: "Send every request, even one that was sent before. true or false. Default: off."
      default: ""
    tag:
      description: "Run only the cases with these tags, one a line. Default: all cases."
      default: ""
    case:
      description: "Run only the cases whose input or id holds one of these texts, one a line. Default: all cases."
      default: ""
    verbose:
      description: "Show what the suite prints, masked, by side and case. true or false. Default: off."
      default: ""
    from-shards:
      description: "Give the verdict on the shards saved under this folder. Default: none."
      default: ""
---
"$[[ inputs.job-name ]]":
  stage: $[[ inputs.stage ]]
  image: $[[ inputs.image ]]
  interruptible: true
  # No `rules:`, on purpose. The job then runs where the project's other plain jobs do: in branch
  # pipelines, or in those that `workflow:` allows. A rule for merge requests could start a pipeline
  # of this job alone, and "Pipelines must succeed" would no longer see the project's tests.
  # Inputs reach the script only as variables, and `expand: false` keeps a $ in them as it is.
  variables:
    MULTIVON_INPUT_JOB: $[[ inputs.job-name ]]
    MULTIVON_OUTPUT_PREFIX: $[[ inputs.output-prefix ]]
    MULTIVON_INPUT_SOURCE: $[[ inputs.install-source ]]
    MULTIVON_INPUT_ON_TAGS: "$[[ inputs.on-tags ]]"
    MULTIVON_INPUT_SETUP: {value: "$[[ inputs.setup ]]", expand: false}
    MULTIVON_INPUT_FOLDER: {value: "$[[ inputs.working-directory ]]", expand: false}
    MULTIVON_INPUT_SUITE: {value: "$[[ inputs.suite ]]", expand: false}
    MULTIVON_INPUT_SUITE_ARGS: {value: "$[[ inputs.suite-args ]]", expand: false}
    MULTIVON_INPUT_MODEL: {value: "$[[ inputs.model ]]", expand: false}
    MULTIVON_INPUT_PYTHON: {value: "$[[ inputs.python ]]", expand: false}
    MULTIVON_INPUT_BASELINE: {value: "$[[ inputs.baseline ]]", expand: false}
    MULTIVON_INPUT_BASELINE_PYTHON: {value: "$[[ inputs.baseline-python ]]", expand: false}
    MULTIVON_INPUT_BASELINE_SETUP: {value: "$[[ inputs.baseline-setup ]]", expand: false}
    MULTIVON_INPUT_PREPARE: {value: "$[[ inputs.prepare ]]", expand: false}
    MULTIVON_INPUT_SHARED_FILES: {value: "$[[ inputs.shared-files ]]", expand: false}
    MULTIVON_INPUT_FAIL_ON: {value: "$[[ inputs.fail-on ]]", expand: false}
    MULTIVON_INPUT_RUNS_PER_CASE: {value: "$[[ inputs.runs-per-case ]]", expand: false}
    MULTIVON_INPUT_WORKERS: {value: "$[[ inputs.workers ]]", expand: false}
    MULTIVON_INPUT_EVALUATOR_CONCURRENCY: {value: "$[[ inputs.evaluator-concurrency ]]", expand: false}
    MULTIVON_INPUT_MAX_REQUESTS: {value: "$[[ inputs.max-requests ]]", expand: false}
    MULTIVON_INPUT_MAX_COST: {value: "$[[ inputs.max-cost ]]", expand: false}
    MULTIVON_INPUT_PRICES: {value: "$[[ inputs.prices ]]", expand: false}
    MULTIVON_INPUT_TIMEOUT: {value: "$[[ inputs.timeout ]]", expand: false}
    MULTIVON_INPUT_SERIAL: {value: "$[[ inputs.serial ]]", expand: false}
    MULTIVON_INPUT_COMMENT_MODE: {value: "$[[ inputs.comment-mode ]]", expand: false}
    MULTIVON_INPUT_GATE_POLICY: {value: "$[[ inputs.gate-policy ]]", expand: false}
    MULTIVON_INPUT_LOCKFILE: {value: "$[[ inputs.lockfile ]]", expand: false}
    MULTIVON_INPUT_STALENESS: {value: "$[[ inputs.staleness ]]", expand: false}
    MULTIVON_INPUT_ACCEPT_LABEL: {value: "$[[ inputs.accept-label ]]", expand: false}
    MULTIVON_INPUT_SAVE_REPORT: {value: "$[[ inputs.save-report ]]", expand: false}
    MULTIVON_INPUT_NO_CACHE: {value: "$[[ inputs.no-cache ]]", expand: false}
    MULTIVON_INPUT_NO_REPLAY: {value: "$[[ inputs.no-replay ]]", expand: false}
    MULTIVON_INPUT_TAG: {value: "$[[ inputs.tag ]]", expand: false}
    MULTIVON_INPUT_CASE: {value: "$[[ inputs.case ]]", expand: false}
    MULTIVON_INPUT_VERBOSE: {value: "$[[ inputs.verbose ]]", expand: false}
    MULTIVON_INPUT_FROM_SHARDS: {value: "$[[ inputs.from-shards ]]", expand: false}
  script:
    - |
      if [ -n "${CI_COMMIT_TAG:-}" ] && [ "$MULTIVON_INPUT_ON_TAGS" != true ]; then
        echo "A tag has no change to gate. Set the input on-tags to run the suites here too."
        exit 0
      fi
    - tool="$(mktemp -d)/venv"
    - copy="$MULTIVON_INPUT_SOURCE"
    # As for pip, the ref follows an @ in the path. One before the host ends the credentials.
    - |
      case "$copy" in git+*)
        url="${copy#git+}"; url="${url%%#*}"; ref=HEAD; copy="$tool-source"
        case "${url#*://*/}" in *@*) ref="${url##*@}"; url="${url%@*}" ;; esac
        git clone --quiet -- "$url" "$copy"
        git -C "$copy" -c advice.detachedHead=false checkout --quiet "$ref" --
      esac
    - |
      if [ -f "$copy/scripts/install" ]; then
        PYTHON="" bash "$copy/scripts/install" "$tool"
      else
        echo "warning: install-source is no git URL or folder, so its dependencies are not locked."
        python3 -m venv "$tool"
        "$tool/bin/python" -m pip install --quiet "$copy"
      fi
    - root="$(git rev-parse --show-toplevel)"
    - out="$root/multivon-report/$MULTIVON_INPUT_JOB"
    - export MULTIVON_DOTENV="$out/outputs.env"
    - cd "$root/$MULTIVON_INPUT_FOLDER"
    - eval "$MULTIVON_INPUT_SETUP"
    # Under `parallel:`, each job is one shard.
    - |
      if [ -n "${CI_NODE_INDEX:-}" ] && [ "${CI_NODE_TOTAL:-1}" -gt 1 ]; then
        export MULTIVON_INPUT_SHARD="$CI_NODE_INDEX/$CI_NODE_TOTAL"
        export MULTIVON_INPUT_SAVE_REPORT="$out/shard-$CI_NODE_INDEX.json"
      fi
    - >-
      "$tool/bin/multivon-report" --provider gitlab --cache-dir "$root/.multivon-cache"
      --json "$out/report.json" --markdown "$out/report.md"
      --junit "$out/junit.xml" --html "$out/report.html"
  cache:
    key: $[[ inputs.job-name ]]-$CI_NODE_INDEX-$CI_COMMIT_REF_SLUG
    fallback_keys:
      - $[[ inputs.job-name ]]-$CI_NODE_INDEX-$CI_DEFAULT_BRANCH
    paths:
      - .multivon-cache/
    when: always
  artifacts:
    when: always
    paths:
      - multivon-report/$[[ inputs.job-name ]]/
    reports:
      dotenv: multivon-report/$[[ inputs.job-name ]]/outputs.env
      junit: multivon-report/$[[ inputs.job-name ]]/junit.xml
