# A large suite over four jobs, with one verdict and one comment.
# multivon-report has no public address: for YOUR-ORG and COMMIT, name your copy and its commit.
name: Evals
on: pull_request
permissions:
  contents: read
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        index: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # Install your project's dependencies here.
      - uses: YOUR-ORG/multivon-report@COMMIT
        with:
          shard: ${{ matrix.index }}/4
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: shard-${{ matrix.index }}
          path: multivon-shards/
          overwrite: true
  verdict:
    needs: shard
    # GitHub counts a skipped job as a passed check, so this one must run when a shard has failed.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          path: multivon-shards
      # Install your project's dependencies here.
      - uses: YOUR-ORG/multivon-report@COMMIT
        with:
          from-shards: multivon-shards
        env:
          # To confirm an alarm.
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
