# An image around a Kueue binary that is already built. The binary must be static, as it is in Kueue's own image.
FROM scratch
COPY manager /
USER 65532:65532
ENTRYPOINT ["/manager"]
