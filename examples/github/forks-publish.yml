# Posts the Report of forks-gate.yml. It has a write token, so it checks out and runs no PR code.
# multivon-report has no public address: for YOUR-ORG and COMMIT, name your copy and its commit.
name: Post evals
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [Evals]
    types: [completed]
permissions: {}
jobs:
  publish:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    permissions:
      actions: read
      pull-requests: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: multivon-report
          path: ${{ runner.temp }}/report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: YOUR-ORG/multivon-report@COMMIT
        with:
          publish: ${{ runner.temp }}/report/report.json
