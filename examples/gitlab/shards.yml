# A large suite over several jobs, with one verdict and one note.
include:
  - remote: https://raw.githubusercontent.com/multivon-ai/multivon-report/main/.gitlab-ci-template.yml
    inputs:
      job-name: shards
  - remote: https://raw.githubusercontent.com/multivon-ai/multivon-report/main/.gitlab-ci-template.yml
    inputs:
      job-name: verdict
      stage: deploy
      from-shards: multivon-report/shards

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

shards:
  parallel: 2
  # The verdict job still runs, and is INCONCLUSIVE without this shard.
  allow_failure: true
