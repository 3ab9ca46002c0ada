version: "2"

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - gocheckcompilerdirectives
    - govet
    - ineffassign
    - intrange
    - makezero
    - mirror
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - staticcheck
    - unconvert
    - unused
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way. In lax mode an import passes unless it is denied,
    # and the longer of two matching prefixes decides.
    depguard:
      rules:
        gateway:
          files: ["**/gateway/*.go", "**/gateway/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - stockgate/gateway
            - stockgate/limiter
            - stockgate/lua
            - stockgate/stockd/stock
            - stockgate/internal/pace
            - stockgate/internal/setting
            - stockgate/internal/sign
          deny:
            - {pkg: stockgate/, desc: the gateway declares interfaces for what it needs from other layers}
            - {pkg: database/sql, desc: the gateway knows no database}
            - {pkg: github.com/go-sql-driver/, desc: the gateway knows no database}
            - {pkg: modernc.org/, desc: the gateway knows no database}
        limiter:
          files: ["**/limiter/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: stockgate/gateway, desc: the limiter knows no HTTP}
            - {pkg: net/http, desc: the limiter knows no HTTP}
            - {pkg: github.com/valyala/fasthttp, desc: the limiter knows no HTTP}
            - {pkg: stockgate/stockd, desc: the limiter knows no stock}
        stock:
          files: ["**/stockd/stock/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        stockd:
          files: ["**/stockd/*.go", "**/stockd/**/*.go", "**/internal/config/*.go", "**/internal/node/*.go", "!**/stockd/sqlite/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: stockgate/gateway, desc: cmd/stockd links no gateway}
            - {pkg: stockgate/internal/app, desc: cmd/stockd links no gateway}
            - {pkg: stockgate/internal/cli, desc: cmd/stockd links no gateway}
            - {pkg: stockgate/internal/console, desc: cmd/stockd links no console}
            - {pkg: stockgate/internal/embedded, desc: cmd/stockd links no embedded store}
            - {pkg: stockgate/stockd/sqlite, desc: cmd/stockd links no embedded store}
            - {pkg: modernc.org/, desc: cmd/stockd links no embedded store}
            - {pkg: github.com/alicebob/miniredis, desc: cmd/stockd links no embedded store}
        product:
          files: ["!**/bench/**", "!**/internal/testenv/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: stockgate/bench, desc: test support stays out of the programs}
            - {pkg: stockgate/internal/testenv, desc: test support stays out of the programs}
        bench:
          files: ["**/bench/**"]
          list-mode: lax
          allow: [stockgate/bench, stockgate/internal/testenv]
          deny:
            - {pkg: stockgate/, desc: bench drives the built programs from outside}
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
