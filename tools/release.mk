# What a release has besides the archives. docs/contributing/releases.md describes it.
ARCHITECTURES ?= amd64 arm64
# Name other static binaries here for an image of a worker of your own.
WORKERS ?= $(ARCHITECTURES:%=bin/linux-%/worker)
IMAGE_FLAGS = --version '$(VERSION)' --commit '$(COMMIT)'

.PHONY: bin/image image image-java chart sbom release vulncheck vulncheck-libraries manifests

bin/image:
	go -C tools/image build -tags $(TAGS) -ldflags=-w -o ../../$@ .

# OCI archives, written without a container engine.
image: bin/image $(WORKERS)
	bin/image archive $(IMAGE_FLAGS) "$(DIST)/lockstep-image.tar" $(WORKERS)

# This one pulls its base, which JAVA_BASE can replace.
image-java: bin/image java-host $(WORKERS)
	bin/image archive $(IMAGE_FLAGS) --java-host bin/java-host $(JAVA_BASE:%=--java-base %) "$(DIST)/lockstep-java-image.tar" $(WORKERS)

chart:
	helm package deploy/helm/lockstep --version '$(VERSION)' --app-version '$(VERSION)' --destination "$(DIST)"

# Writes deploy/kubernetes from the chart. A test fails while that is stale.
manifests:
	LOCKSTEP_WRITE_DOCS=1 go test -tags e2e,$(TEST_TAGS) -vet=off -count=1 -run TestManifestsAreTheCharts ./test/packaging

# The libraries in the worker and in the Java host.
SYFT = SYFT_CHECK_FOR_APP_UPDATE=false syft scan --quiet --source-version '$(VERSION)'
sbom: java-host $(firstword $(WORKERS))
	$(SYFT) --source-name lockstep file:$(firstword $(WORKERS)) --output "spdx-json=$(DIST)/lockstep-$(VERSION).spdx.json"
	$(SYFT) --source-name lockstep-java-host dir:bin/java-host --override-default-catalogers java-archive-cataloger \
		--output "spdx-json=$(DIST)/lockstep-$(VERSION)-java-host.spdx.json"

release: dist image image-java chart sbom
	cd "$(DIST)" && $(SHA256SUM) lockstep-$(VERSION)[-.]* lockstep-image.tar lockstep-java-image.tar > SHA256SUMS

# Fails if the worker has code with a known vulnerability. The default database is that of one day, from
# the module that it is kept in. A release uses today's: VULNDB=https://vuln.go.dev.
VULNDB_MODULE := golang.org/x/vulndb@v0.0.0-20261105234957-e22db6528018
VULNDB ?= file://$(shell go mod download $(VULNDB_MODULE) && go list -m -f '{{.Dir}}' $(VULNDB_MODULE))/data/osv
GOVULNCHECK = go run -tags $(TAGS) golang.org/x/vuln/cmd/govulncheck@v1.10.0 -db '$(VULNDB)' -mode binary
vulncheck: build
	$(GOVULNCHECK) bin/worker

# The same without the standard library, which depends on who builds. A finding that names a function is of code in the binary.
IN_LIBRARIES = [.[].finding | select(.trace[0] | .function and .module != "stdlib") | "\(.osv) in \(.trace[0].module)"] | unique
vulncheck-libraries: build
	$(GOVULNCHECK) -format json bin/worker > bin/vulnerabilities.json
	jq --slurp --exit-status '$(IN_LIBRARIES) | .[], length == 0' bin/vulnerabilities.json
