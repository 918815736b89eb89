version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - exptostd
    - fatcontext
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - sloglint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        plugins-use-connect-alone:
          list-mode: lax
          files: ["**/plugins/**", "!$test"]
          allow: [github.com/lockstep/lockstep/connect, github.com/lockstep/lockstep/plugins/]
          deny:
            - pkg: github.com/lockstep/lockstep
              desc: a plugin builds on connect and the packages beside it, as a third party's does
        # A pattern cannot say "its own subpackages", so each plugin has a rule.
        plugin-converter:
          list-mode: lax
          files: ["**/plugins/converter/**", "!$test"]
          allow: [github.com/lockstep/lockstep/plugins/converter]
          deny: &other-plugins
            - pkg: github.com/lockstep/lockstep/plugins
              desc: plugins do not build on one another
        plugin-bigquery:
          list-mode: lax
          files: ["**/plugins/bigquery/**", "!$test"]
          allow: [github.com/lockstep/lockstep/plugins/bigquery, github.com/lockstep/lockstep/plugins/internal/gcp]
          deny: *other-plugins
        plugin-file:
          list-mode: lax
          files: ["**/plugins/file/**", "!$test"]
          allow: [github.com/lockstep/lockstep/plugins/file]
          deny: *other-plugins
        plugin-opensearch:
          list-mode: lax
          files: ["**/plugins/opensearch/**", "!$test"]
          allow: [github.com/lockstep/lockstep/plugins/opensearch]
          deny: *other-plugins
        plugin-provider:
          list-mode: lax
          files: ["**/plugins/provider/**", "!$test"]
          allow: [github.com/lockstep/lockstep/plugins/provider, github.com/lockstep/lockstep/plugins/internal/gcp]
          deny: *other-plugins
        plugin-pubsub:
          list-mode: lax
          files: ["**/plugins/pubsub/**", "!$test"]
          allow: [github.com/lockstep/lockstep/plugins/pubsub, github.com/lockstep/lockstep/plugins/internal/gcp]
          deny: *other-plugins
        plugin-spanner:
          list-mode: lax
          files: ["**/plugins/spanner/**", "!$test"]
          allow: [github.com/lockstep/lockstep/plugins/spanner, github.com/lockstep/lockstep/plugins/internal/gcp]
          deny: *other-plugins
        plugin-transform:
          list-mode: lax
          files: ["**/plugins/transform/**", "!$test"]
          allow: [github.com/lockstep/lockstep/plugins/transform]
          deny: *other-plugins
        sarama:
          list-mode: lax
          files: ["!**/connect/internal/kafka/**"]
          deny:
            - pkg: github.com/IBM/sarama
              desc: Kafka is reached through connect/internal/kafka
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test: {begin: false}
      benchmark: {begin: false}
      tb: {begin: false}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lockstep/lockstep]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
