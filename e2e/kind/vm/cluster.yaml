# Appended to ../cluster.yaml for the emulated guest, which is some twenty times slower than its host.
networking:
  # The port is published on all of the guest's addresses, where QEMU can forward to it. In the kubeconfig on the host,
  # the same address means loopback.
  apiServerAddress: 0.0.0.0
  apiServerPort: API_PORT
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      timeoutForControlPlane: 15m
      # etcd is reached without TLS, on the node's loopback. The API server opens some 170 connections to it at once, and
      # their handshakes would outlast the server's own limits for starting.
      extraArgs: {etcd-servers: "http://127.0.0.1:2379", etcd-cafile: "", etcd-certfile: "", etcd-keyfile: ""}
    etcd:
      local:
        extraArgs:
          listen-client-urls: http://127.0.0.1:2379
          unsafe-no-fsync: "true"
          heartbeat-interval: "500"
          election-timeout: "2500"
    # A controller that renews its lease late exits, so none holds a lease.
    controllerManager:
      extraArgs: {leader-elect: "false", authentication-skip-lookup: "true", node-monitor-grace-period: 10m}
    scheduler:
      extraArgs: {leader-elect: "false", authentication-skip-lookup: "true"}
  - |
    kind: InitConfiguration
    patches: {directory: /kind/kubeadm-patches}
    # kind skips the first phase anyway. The node image has no CoreDNS, which the kubelets would keep trying to pull.
    skipPhases: [preflight, addon/coredns]
    nodeRegistration:
      kubeletExtraArgs: {housekeeping-interval: 60s}
  - |
    kind: JoinConfiguration
    discovery: {timeout: 15m}
    nodeRegistration:
      kubeletExtraArgs: {housekeeping-interval: 60s}
  - |
    kind: KubeletConfiguration
    runtimeRequestTimeout: 10m
    nodeLeaseDurationSeconds: 240
    nodeStatusUpdateFrequency: 20s
    localStorageCapacityIsolation: false
