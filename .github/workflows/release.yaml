# A tag such as v0.1.0 publishes the binaries, their krew manifest, the image and the chart. It needs
# the variables REGISTRY and IMAGE, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
#
# With the IMAGE team/karpenter-audit, the chart goes to team/charts/karpenter-audit, since it would
# otherwise overwrite the image's tag. The optional variable CHARTS replaces team/charts.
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
          test "$(docker run "$tag" -V)" = "karpenter-audit ${GITHUB_REF_NAME#v}"
          docker push "$tag"
          docker cp "$(docker create "$tag"):/karpenter-audit" .
          tar --create --gzip --file "karpenter-audit-linux-$ARCH.tar.gz" karpenter-audit LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: karpenter-audit-*.tar.gz

  macos:
    runs-on: macos-26
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.95 --profile minimal
          KARPENTER_AUDIT_REVISION=$GITHUB_SHA cargo +1.95 build --locked --profile dist
          test "$(target/dist/karpenter-audit -V)" = "karpenter-audit ${GITHUB_REF_NAME#v}"
          tar -czf karpenter-audit-darwin-arm64.tar.gz LICENSE -C target/dist karpenter-audit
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
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        with: *login
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Publish the image for both platforms
        run: |
          tag=$IMAGE:${GITHUB_REF_NAME#v}
          docker buildx imagetools create --tag "$tag" "$tag-amd64" "$tag-arm64"
      # Helm uses Docker's login.
      - name: Publish the chart, set to that image
        env:
          CHARTS: ${{ vars.CHARTS && format('{0}/{1}', vars.REGISTRY, vars.CHARTS) }}
        run: |
          version=${GITHUB_REF_NAME#v}
          sed --in-place "s|^  repository: .*|  repository: $IMAGE|" chart/values.yaml
          helm package chart --version "$version" --app-version "$version"
          helm template "karpenter-audit-$version.tgz" | grep --fixed-strings "image: \"$IMAGE:$version\""
          helm push "karpenter-audit-$version.tgz" "oci://${CHARTS:-${IMAGE%/*}/charts}"
      - name: Publish the binaries and their krew manifest
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          scripts/krew "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" ./*.tar.gz > krew.yaml
          sha256sum ./*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz krew.yaml SHA256SUMS
