- id: eval-audit
  name: eval-audit
  description: Runs the eval cases that the change can affect, and stops the push on BLOCK.
  entry: multivon-report --provider local --audit
  language: python
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true
