# A tag such as v0.1.0 publishes the binaries, and the image for both platforms. It needs the
# variables REGISTRY and IMAGE, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  IMAGE: ${{ vars.REGISTRY }}/${{ vars.IMAGE }}
jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        with: &login
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - name: Build, try and push the image
        run: |
          tag=$IMAGE:${GITHUB_REF_NAME#v}-$ARCH
          docker build --build-arg "KARPENTER_AUDIT_REVISION=$GITHUB_SHA" --tag "$tag" .
          test "$(docker run "$tag" --version)" = "karpenter-audit ${GITHUB_REF_NAME#v}"
          docker push "$tag"
          docker cp "$(docker create "$tag"):/karpenter-audit" .
          tar --create --gzip --file "karpenter-audit-linux-$ARCH.tar.gz" karpenter-audit LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: karpenter-audit-*.tar.gz

  macos:
    runs-on: macos-14
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.95 --profile minimal
          KARPENTER_AUDIT_REVISION=$GITHUB_SHA cargo +1.95 build --locked --release
          tar -czf karpenter-audit-darwin-arm64.tar.gz LICENSE -C target/release karpenter-audit
      - uses: actions/upload-artifact@v4
        with:
          name: darwin-arm64
          path: karpenter-audit-*.tar.gz

  publish:
    needs: [build, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: docker/login-action@v3
        with: *login
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=$IMAGE:${GITHUB_REF_NAME#v}
          docker buildx imagetools create --tag "$tag" "$tag-amd64" "$tag-arm64"
          sha256sum ./*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz SHA256SUMS
