# The last stage is the worker, and the stage java adds a Java runtime and the Java host. They are the images of
# `make image` and `make image-java`, and a test in tools/image holds them to that.
# Those two stages repeat their settings, since a stage inherits only from its base and their bases differ.
# The stages loadexamples and standins serve docker-compose.yml.

FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-loadexamples
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -tags grpcnotrace -ldflags='-s -w' -o /loadexamples ./cmd/loadexamples

FROM scratch AS loadexamples
COPY --from=build-loadexamples /loadexamples /loadexamples
USER 65532:65532
ENTRYPOINT ["/loadexamples"]

# The stand-ins need cgo, so they build only for the machine's own platform.
FROM source AS build-standins
RUN --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -tags grpcnotrace,netgo,osusergo,disable_grpc_modules -ldflags='-s -w' -o /standins ./cmd/standins

FROM debian:trixie-slim AS standins
RUN apt-get update && apt-get install --yes --no-install-recommends curl libstdc++6 tzdata && rm -rf /var/lib/apt/lists/*
COPY --from=build-standins /standins /standins
USER 65532:65532
ENTRYPOINT ["/standins"]

FROM source AS build-worker
ARG TARGETARCH VERSION COMMIT
RUN --mount=type=cache,target=/root/.cache/go-build make bin/image bin/linux-$TARGETARCH/worker && mv bin/linux-$TARGETARCH/worker /worker

FROM --platform=$BUILDPLATFORM maven:3-eclipse-temurin-25 AS build-java-host
RUN apt-get update && apt-get install --yes --no-install-recommends make
WORKDIR /src
COPY java-host java-host
RUN make --file java-host/build.mk java-host

FROM build-worker AS files-java
COPY --from=build-java-host /src/bin/java-host bin/java-host
RUN bin/image files --java-host bin/java-host /files /worker

FROM eclipse-temurin:25-jre AS java
ARG VERSION COMMIT
COPY --from=files-java --chown=0:0 /files/0/ /
COPY --from=files-java --chown=65532:65532 /files/65532/ /
LABEL org.opencontainers.image.revision="$COMMIT"
LABEL org.opencontainers.image.title="Lockstep"
LABEL org.opencontainers.image.version="$VERSION"
WORKDIR /data
USER 65532:65532
EXPOSE 8083/tcp
HEALTHCHECK CMD ["/worker", "health"]
ENTRYPOINT ["/worker"]
CMD ["distributed"]

FROM build-worker AS files-worker
RUN bin/image files /files /worker

FROM scratch AS worker
ARG VERSION COMMIT
COPY --from=files-worker --chown=0:0 /files/0/ /
COPY --from=files-worker --chown=65532:65532 /files/65532/ /
LABEL org.opencontainers.image.revision="$COMMIT"
LABEL org.opencontainers.image.title="Lockstep"
LABEL org.opencontainers.image.version="$VERSION"
WORKDIR /data
USER 65532:65532
EXPOSE 8083/tcp
HEALTHCHECK CMD ["/worker", "health"]
ENTRYPOINT ["/worker"]
CMD ["distributed"]
