name: Evals
on:
  pull_request:
  push:
    # A run on the default branch stores the baseline that pull requests then reuse.
    branches:
      - DEFAULT_BRANCH
permissions:
  contents: read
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
          python-version: "3.12"
      - run: INSTALL_COMMAND
        working-directory: PROJECT_FOLDER
      - uses: multivon-ai/multivon-report@main
        with:
          INPUTS: here
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
