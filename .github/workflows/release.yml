# A tag such as v1.2.3 publishes a release. docs/contributing/releases.md describes it.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash --login -eo pipefail {0} # A login shell has micromamba's environment.

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", check-latest: true, cache: false}
      - uses: actions/setup-java@v5
        with: {distribution: temurin, java-version: "17"}
      - uses: mamba-org/setup-micromamba@v2
        with: {environment-name: release, create-args: kubernetes-helm=4.2 syft=1.44}
      - run: make vulncheck VULNDB=https://vuln.go.dev
      - run: make release VERSION="${GITHUB_REF_NAME#v}" COMMIT="$GITHUB_SHA"
      - uses: actions/upload-artifact@v4
        with: {name: release, path: dist, compression-level: 0, if-no-files-found: error}

  # Only this job may write, and it runs none of the build's tools.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v5
        with: {name: release}
      - run: sha256sum --check SHA256SUMS
      - name: Push the images
        run: |
          image="docker://ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy --all --preserve-digests oci-archive:lockstep-image.tar "$image"
          skopeo copy --all --preserve-digests oci-archive:lockstep-java-image.tar "$image-java"
      - name: Create the release
        run: |
          prerelease=false
          if [[ $GITHUB_REF_NAME == *-* ]]; then prerelease=true; fi
          gh release create "$GITHUB_REF_NAME" ./* --repo "$GITHUB_REPOSITORY" --verify-tag --prerelease="$prerelease" \
            --notes "See [the changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md) for the changes and the upgrade steps."
