defaults:
  - /model@_here_: file
