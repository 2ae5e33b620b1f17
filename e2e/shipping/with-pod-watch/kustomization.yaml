# An overlay that turns on --watch-pods, as docs/report.md describes it.
resources: [../../../manifests]
components: [../../../manifests/watch-pods]
