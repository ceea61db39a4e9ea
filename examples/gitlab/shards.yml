# A large suite over several jobs, with one verdict and one note.
# Put your copy of multivon-report in place of YOUR-ORG and COMMIT.
include:
  - remote: https://raw.githubusercontent.com/YOUR-ORG/multivon-report/COMMIT/.gitlab-ci-template.yml
    inputs:
      install-source: git+https://github.com/YOUR-ORG/multivon-report@COMMIT
      job-name: shards
  - remote: https://raw.githubusercontent.com/YOUR-ORG/multivon-report/COMMIT/.gitlab-ci-template.yml
    inputs:
      install-source: git+https://github.com/YOUR-ORG/multivon-report@COMMIT
      job-name: verdict
      stage: deploy
      from-shards: multivon-report/shards

shards:
  parallel: 2
  # The verdict job still runs, and is INCONCLUSIVE without this shard.
  allow_failure: true
