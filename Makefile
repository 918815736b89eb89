# docs/performance.md explains the first tag. The others make packages the same with cgo as
# without, so that the worker, the tests and the linters compile them once between them.
TAGS := grpcnotrace,netgo,osusergo
# Leaves out a seventh of the code that tests would compile: xDS, for a client of Cloud Storage that none uses.
TEST_TAGS := $(TAGS),disable_grpc_modules
E2E_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build e2e' .)))

.PHONY: always build dist docs test test-unit test-e2e chaos fuzz lint bench bin/testbed testbed testbed-install testbed-down

# The static worker binary, as bin/worker.
build:
	CGO_ENABLED=0 go build -tags $(TAGS) -o bin/worker ./cmd/worker

# An archive for each platform, and their checksums, in $(DIST).
DIST ?= dist
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null)),$(UNTAGGED))
UNTAGGED = $(shell sed -n 's/^const untagged = "\(.*\)"/\1/p' connect/worker/version.go)
COMMIT ?= $(shell git describe --always --abbrev=40 --exclude '*' --dirty 2>/dev/null)
STAMPED = $(shell go list -m)/connect/worker.stamped
ARCHIVES = $(PLATFORMS:%=lockstep-$(VERSION)-%.tar.gz)
SHA256SUM = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)
dist: $(PLATFORMS:%=dist-%)
	cd "$(DIST)" && $(SHA256SUM) $(ARCHIVES) > SHA256SUMS

# The worker as the archives and the images have it, such as bin/linux-arm64/worker.
# Time zones are compiled in, so that it needs no file but the system's certificates.
.PRECIOUS: bin/%/worker
bin/%/worker: always
	CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build -trimpath -tags grpcnotrace,timetzdata \
		-ldflags '-s -w -X $(STAMPED)Version=$(VERSION) -X $(STAMPED)Commit=$(COMMIT)' -o $@ ./cmd/worker

dist-%: NAME = lockstep-$(VERSION)-$*
dist-%: bin/%/worker
	rm -rf "$(DIST)/$(NAME)"
	mkdir -p "$(DIST)/$(NAME)/examples"
	cp $< "$(DIST)/$(NAME)"
	cp -R LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs "$(DIST)/$(NAME)"
	cp -R examples/*.json examples/lines.txt examples/records "$(DIST)/$(NAME)/examples"
	tar -C "$(DIST)" --numeric-owner -czf "$(DIST)/$(NAME).tar.gz" $(NAME)
	rm -r "$(DIST)/$(NAME)"

# Writes the tables of keys and the commands' help into the manual. One at a time, since two packages write to one page.
docs:
	LOCKSTEP_WRITE_DOCS=1 go test -tags $(TEST_TAGS) -count=1 -p 1 -run TestManual ./internal/builtin ./connect/internal/dedup ./connect/internal/settings ./connect/worker

test: test-unit test-e2e

# Needs no server. The race detector compiles all that a package imports again, so it
# watches the runtime alone, unless LOCKSTEP_FULL=1.
RACE_PACKAGES = $(if $(filter 1,$(LOCKSTEP_FULL)),./...,./connect/...)
test-unit:
	go test -tags $(TEST_TAGS) -vet=off $$(go list ./... | grep -vE '/connect(/|$$)')
	go -C tools/image test -tags $(TAGS) -vet=off -count=1 .
	go test -race -tags $(TEST_TAGS) -vet=off $(RACE_PACKAGES)

# Runs against real Kafka and OpenSearch. E2E_FLAGS='-run Compose' picks tests.
# The suites spend much of their time waiting, so more run at once than there may be cores.
test-e2e: bin/testbed
	bin/testbed share go test -tags e2e,$(TEST_TAGS) -vet=off -count=1 -timeout 45m -p 3 -parallel 6 -v $(E2E_FLAGS) $(E2E_PACKAGES)

# The long run of seeded faults.
chaos:
	LOCKSTEP_CHAOS=long go test -tags e2e,$(TEST_TAGS) -vet=off -count=1 -v -timeout 6h ./test/chaos $(CHAOS_FLAGS)

# Runs each fuzz target whose DIRECTORY:NAME matches FUZZ, one after another, and names those that failed.
# The cap is on each process's address space, of which Go reserves about a third for itself.
FUZZ ?= .
FUZZ_TIME ?= 10m
FUZZ_MEMORY_MB ?= 4096
FUZZ_TARGETS = $(shell grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sed 's|/[^/]*:func |:|' | sort | grep -E '$(FUZZ)')
fuzz:
	@test -n "$(FUZZ_TARGETS)" || { echo "no fuzz target matches $(FUZZ)"; exit 1; }
	@failed=; for target in $(FUZZ_TARGETS); do \
		echo "== $$target"; \
		go test -tags $(TEST_TAGS) -vet=off -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZ_TIME) $(FUZZ_FLAGS) \
			-exec "sh -c 'ulimit -v $$(($(FUZZ_MEMORY_MB) * 1024)) && exec \"\$$@\"' sh" "$${target%:*}" || failed="$$failed $$target"; \
	done; test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

# golangci-lint runs the checks of `go vet` too.
# Its cache names files by absolute path, and replays another checkout's findings without their exclusions.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache
lint:
	golangci-lint run --build-tags e2e,$(TEST_TAGS) ./...
	cd examples/plugin && golangci-lint run --build-tags $(TEST_TAGS) ./...
	cd tools/image && golangci-lint run --build-tags $(TAGS) ./...
	actionlint
	ruff check .
	ruff format --check .
	mypy .

# Lockstep beside Java Connect. BENCH_FLAGS=--help lists the options.
bench:
	@go run -tags $(TEST_TAGS) ./test/bench $(BENCH_FLAGS)

bin/testbed:
	@go build -tags $(TEST_TAGS) -ldflags=-w -o $@ ./internal/testbed/cmd/testbed

# Kafka and OpenSearch in the background. Prints the variables that point tests at them.
testbed: bin/testbed
	@bin/testbed up

testbed-install: bin/testbed
	@bin/testbed install

testbed-down: bin/testbed
	@bin/testbed down

include java-host/build.mk
include tools/release.mk
