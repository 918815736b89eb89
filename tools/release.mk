# What a release has besides the archives.
ARCHITECTURES ?= amd64 arm64
# Name other static binaries here for an image of a worker of your own.
WORKERS ?= $(ARCHITECTURES:%=bin/linux-%/worker)
IMAGE_FLAGS = --version '$(VERSION)' --commit '$(COMMIT)'

.PHONY: bin/image image image-java

bin/image:
	go -C tools/image build -tags $(TAGS) -ldflags=-w -o ../../$@ .

# OCI archives, written without a container engine.
image: bin/image $(WORKERS)
	bin/image archive $(IMAGE_FLAGS) "$(DIST)/lockstep-image.tar" $(WORKERS)

# This one pulls its base, which JAVA_BASE can replace.
image-java: bin/image java-host $(WORKERS)
	bin/image archive $(IMAGE_FLAGS) --java-host bin/java-host $(JAVA_BASE:%=--java-base %) "$(DIST)/lockstep-java-image.tar" $(WORKERS)
