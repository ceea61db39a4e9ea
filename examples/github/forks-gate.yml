# Forks get no secrets, so this suits a suite that needs no model key. forks-publish.yml posts it.
# multivon-report has no public address: for YOUR-ORG and COMMIT, name your copy and its commit.
name: Evals
on: pull_request
permissions:
  contents: read
jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # Install your project's dependencies here.
      - uses: YOUR-ORG/multivon-report@COMMIT
        with:
          comment-mode: "off"
          json: report.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: multivon-report
          path: report.json
