- id: uncuda-check
  name: uncuda check
  description: Fails when a file uses CUDA in a way that will not run on the chosen back end.
  entry: uncuda check --strict
  args: [--backend, sim]
  language: python
  require_serial: true
  files: '(?i)(\.(py|pyw|ipynb|cu|cuh)|requirements[^/]*\.(txt|in)|(^|/)((requirements/|constraints)[^/]*\.(txt|in)|(pyproject|pixi|hatch)\.toml|pipfile|setup\.cfg|(environment|conda)[^/]*\.ya?ml))$'
  exclude: '(?i)exclu(de|sion)[^/]*\.(txt|in)$'
