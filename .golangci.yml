version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, lll, misspell, nilerr, nolintlint, unconvert, usestdlibvars]
  settings:
    gocritic:
      disable-all: true
      enabled-checks: [initClause]
    lll:
      line-length: 140
      tab-width: 1
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
