name: Evals
on:
  pull_request:
    # The accept label takes effect by a new run. Do not skip the job for other labels: GitHub
    # counts a skipped check as passed.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:
  push:
    # A run on the default branch stores the baseline that pull requests then reuse.
    branches:
      <branch>
permissions:
  contents: read
# A label's run waits for the one under way, and reuses its replies. A push replaces it.
concurrency:
  group: evals-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}
jobs:
  evals:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          <python>
      <installs>
      - id: evals
        <gate>
