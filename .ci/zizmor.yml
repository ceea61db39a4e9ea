rules:
  unpinned-uses:
    config:
      policies:
        # The examples have a placeholder where the commit goes.
        YOUR-ORG/multivon-report: ref-pin
        "*": hash-pin
