# Uses the project's own environment, so that a commit is checked as CI will check it.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and the direction of imports
        entry: make lint
        language: system
        types: [python]
        pass_filenames: false
