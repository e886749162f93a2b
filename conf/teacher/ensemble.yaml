# For tables: the same as model=ensemble.
defaults:
  - /model@_here_: ensemble
