include:
  - remote: https://raw.githubusercontent.com/multivon-ai/multivon-report/main/.gitlab-ci-template.yml
    inputs:
      INPUTS: here
      setup: INSTALL_COMMAND

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
