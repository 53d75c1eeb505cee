# Each platform builds natively: docker buildx build --platform linux/amd64,linux/arm64 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
ARG KARPENTER_AUDIT_REVISION
# With a target named, the flags spare the macros, which cannot be linked statically. Packed
# relocations save over 1 MB, most of it in the table of time zones.
RUN RUSTFLAGS="-C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs" cargo install --locked --profile dist --path . --target "$(rustc --print host-tuple)" --root out
RUN strip out/bin/karpenter-audit

# Time zones are compiled in, and the API server's certificate comes with the service account.
FROM scratch
COPY --from=build /src/out/bin/karpenter-audit /karpenter-audit
COPY LICENSE /LICENSE
USER 65532:65532
# Elsewhere the default is loopback, which no probe or scrape could reach here.
ENV KARPENTER_AUDIT_LISTEN=:9810
EXPOSE 9810
ENTRYPOINT ["/karpenter-audit"]
CMD ["serve"]
