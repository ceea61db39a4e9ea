rules:
  unpinned-uses:
    config:
      policies:
        # An example cannot hold the hash of the commit that it is in.
        multivon-ai/multivon-report: ref-pin
        "*": hash-pin
