version: "2"

run:
  build-tags: [servers, long]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions: [(*math/rand/v2.ChaCha8).Read]
    misspell:
      ignore-rules: [adresses]
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # integer conversions are how binary formats are read
        - G304 # the user names the files
    depguard:
      # A package imports only the layers below it. docs/architecture.md lists them.
      rules:
        contract:
          files: ["**/proto/**", "!$test"]
          deny:
            - {pkg: github.com/tailrace/tailrace/internal, desc: the contract stands alone}
            - {pkg: github.com/tailrace/tailrace/consumers, desc: the contract stands alone}
        parts:
          files: ["**/internal/{acl,catalog,check,expr,files,hadoop,hbase,kafka,kerberos,layout,ledger,mysql,parts,postgres,redis,retry,serve,setting,visibility}/**", "!$test"]
          deny:
            - {pkg: github.com/tailrace/tailrace/internal/stores, desc: coordination is above the parts}
            - {pkg: github.com/tailrace/tailrace/internal/control, desc: coordination is above the parts}
        below-the-library:
          files: ["**/internal/{acl,catalog,check,expr,files,hadoop,hbase,kafka,kerberos,layout,ledger,mysql,parts,postgres,redis,retry,serve,setting,visibility,control,stores}/**", "!$test"]
          deny:
            - {pkg: github.com/tailrace/tailrace/consumers, desc: the library is above}
        services:
          files: ["$all", "!**/internal/app/**", "!**/bridge/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/bridge, desc: only internal/app imports services}
        replayer:
          files: ["$all", "!**/internal/app/**", "!**/replayer/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/replayer, desc: only internal/app imports services}
        stats:
          files: ["$all", "!**/internal/app/**", "!**/stats/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/stats, desc: only internal/app imports services}
        rows:
          files: ["$all", "!**/internal/app/**", "!**/consumers/rows/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/consumers/rows, desc: only internal/app imports services}
        secondaryindex:
          files: ["$all", "!$test", "!**/internal/app/**", "!**/secondaryindex/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/secondaryindex, desc: only internal/app imports services}
        backup:
          files: ["$all", "!**/internal/app/**", "!**/backup/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/backup, desc: only internal/app imports services}
        abuse:
          files: ["$all", "!$test", "!**/internal/{app,testbed}/**", "!**/abuse/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/abuse, desc: only internal/app imports services}
        flows:
          files: ["$all", "!$test", "!**/internal/{app,testbed}/**", "!**/consumers/flows/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/consumers/flows, desc: only internal/app imports services}
        console:
          files: ["$all", "!$test", "!**/internal/{app,console}/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/internal/console, desc: only internal/app imports services}
        penalty-client:
          files: ["**/abuse/client/**", "!$test"]
          deny:
            - {pkg: github.com/tailrace/tailrace/internal, desc: applications import it}
            - {pkg: github.com/tailrace/tailrace/abuse/penalty, desc: applications import it}
        shared-by-services:
          files: ["$all", "!**/internal/{app,counter,e2e,job,status,verify}/**", "!**/{abuse,backup,bridge,consumers/flows,consumers/rows,replayer,secondaryindex,stats}/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/internal/job, desc: it is above the library}
            - {pkg: github.com/tailrace/tailrace/internal/status, desc: it is above the library}
            - {pkg: github.com/tailrace/tailrace/internal/verify, desc: it is above the library}
        app:
          files: ["$all", "!**/cmd/tailrace/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/internal/app, desc: only the command imports it}
        testbed:
          files: ["$all", "!$test", "!**/internal/testbed/**"]
          deny:
            - {pkg: github.com/tailrace/tailrace/internal/testbed, desc: it is for tests}
  exclusions:
    presets: [std-error-handling]
    rules:
      # The testbed starts programs, and its randomness guards nothing.
      - {path: '(_test\.go$|^internal/testbed/)', linters: [gosec]}
      - {path: '_test\.go$', linters: [errcheck], source: '^\s*(go|defer) '}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tailrace/tailrace]
