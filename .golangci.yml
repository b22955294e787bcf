version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - lll
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    lll:
      line-length: 140
  exclusions:
    rules:
      # A marker or a directive cannot be continued on another line.
      - linters: [lll]
        source: '^\s*//( ?\+kubebuilder|go:generate)'
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
