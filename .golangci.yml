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
    # make lint runs go vet itself, which has the other analyzers. They would read every dependency again.
    govet:
      disable-all: true
      enable: [inline]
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
