apiVersion: batch/v1
kind: Job
metadata:
  name: plain
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"Ds_v5 from ClusterQueue batch\"],\"added\":[\"karpenter.azure.com/sku-series In #a7bf001d\",\"kubernetes.azure.com/agentpool NotIn general\"],\"pods\":{\"main\":[[0,1]]}}"
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: work
        resources:
          requests:
            cpu: 4
            memory: 1Gi
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: karpenter.azure.com/sku-series
                operator: In
                values:
                - DCads_v5
                - DCas_v5
                - DCds_v3
                - DCs_v2
                - DCs_v3
                - D_v5
                - Da_v4
                - Dads_v5
                - Dads_v6
                - Dads_v7
                - Dalds_v6
                - Dalds_v7
                - Dals_v6
                - Dals_v7
                - Das_v4
                - Das_v5
                - Das_v6
                - Das_v7
                - Dd_v5
                - Dds_v5
                - Dds_v6
                - Dds_v7
                - Dlds_v5
                - Dlds_v6
                - Dlds_v7
                - Dls_v5
                - Dls_v6
                - Dls_v7
                - Dnls_v6
                - Dns_v6
                - Ds_v5
                - Ds_v6
                - Ds_v7
                - ECads_v5
                - ECas_v5
                - E_v5
                - Ea_v4
                - Eads_v5
                - Eads_v6
                - Eads_v7
                - Eas_v4
                - Eas_v5
                - Eas_v6
                - Eas_v7
                - Ebds_v5
                - Ebs_v5
                - Ed_v5
                - Eds_v5
                - Eds_v6
                - Eds_v7
                - Ei_v5
                - Eiads_v5
                - Eias_v4
                - Eias_v5
                - Eibds_v5
                - Eibs_v5
                - Eid_v5
                - Eids_v5
                - Eids_v6
                - Eis_v5
                - Ens_v6
                - Es_v5
                - Es_v6
                - Es_v7
                - FXmds_v2
                - FXms_v2
                - Fads_v7
                - Falds_v7
                - Fals_v6
                - Fals_v7
                - Famds_v7
                - Fams_v6
                - Fams_v7
                - Fas_v6
                - Fas_v7
                - Laos_v4
                - Las_v3
                - Las_v4
                - Ls_v3
                - Ls_v4
                - Mbds_v3
                - Mbs_v3
                - NCads_v4
                - NCads_v5
              - key: kubernetes.azure.com/agentpool
                operator: NotIn
                values:
                - general
