# Built by build-image, which supplies the static binary: run `make image`.
FROM scratch
ARG VERSION
LABEL org.opencontainers.image.title="flavorguard" \
      org.opencontainers.image.version="$VERSION" \
      org.opencontainers.image.licenses="Apache-2.0 AND CC-BY-SA-4.0" \
      org.opencontainers.image.description="Admission webhook that keeps Kueue's jobs on fast enough CPUs. \
CPU scores aggregated from Spare Cores Inspector Data, CC BY-SA 4.0; see /NOTICE."
COPY flavorguard LICENSE NOTICE /
# By number, so that the kubelet can enforce runAsNonRoot.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/flavorguard"]
