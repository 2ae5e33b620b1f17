# Generated from src/dev/registration by `make generate`. docs/registration.md explains it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: flavorguard
  annotations:
    # Without this, AKS edits each namespaceSelector, and the next server-side apply conflicts with its edit.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: queues.flavorguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: flavorguard-system
        name: flavorguard
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, openshift-kueue-operator, flavorguard-system]
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: ["flavorguard.dev"]
        apiVersions: ["*"]
        resources: [flavorpolicies, machinefamilies]
      - operations: [CREATE, UPDATE]
        apiGroups: ["kueue.x-k8s.io"]
        apiVersions: ["*"]
        resources: [clusterqueues, cohorts, localqueues, resourceflavors]
    matchConditions:
      - name: new-or-changed
        expression: |-
          (
            request.operation == 'CREATE' ||
            object.?spec.orValue({}) != oldObject.?spec.orValue({}) ||
            object.?metadata.?labels.orValue({}) != oldObject.?metadata.?labels.orValue({}) ||
            object.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/') && a[?key] != oldObject.?metadata.?annotations[?key])).orValue(false) ||
            oldObject.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/') && a[?key] != object.?metadata.?annotations[?key])).orValue(false)
          )
      - name: not-being-released
        expression: |-
          !(object.?metadata.?deletionTimestamp.hasValue() && size(object.?metadata.?finalizers.orValue([])) < size(oldObject.?metadata.?finalizers.orValue([])))
  - name: workloads.flavorguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: flavorguard-system
        name: flavorguard
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, openshift-kueue-operator, flavorguard-system]
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: ["*"]
        resources: [pods]
      - operations: [CREATE, UPDATE]
        apiGroups: ["apps"]
        apiVersions: ["*"]
        resources: [deployments, statefulsets]
      - operations: [CREATE, UPDATE]
        apiGroups: ["batch"]
        apiVersions: ["*"]
        resources: [cronjobs, jobs]
      - operations: [CREATE, UPDATE]
        apiGroups: ["jobset.x-k8s.io"]
        apiVersions: ["*"]
        resources: [jobsets]
      - operations: [CREATE, UPDATE]
        apiGroups: ["kubeflow.org"]
        apiVersions: ["*"]
        resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
      - operations: [CREATE, UPDATE]
        apiGroups: ["kueue.x-k8s.io"]
        apiVersions: ["*"]
        resources: [workloads]
      - operations: [CREATE, UPDATE]
        apiGroups: ["leaderworkerset.x-k8s.io"]
        apiVersions: ["*"]
        resources: [leaderworkersets]
      - operations: [CREATE, UPDATE]
        apiGroups: ["ray.io"]
        apiVersions: ["*"]
        resources: [rayclusters, rayjobs, rayservices]
      - operations: [CREATE, UPDATE]
        apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        resources: [sparkapplications]
      - operations: [CREATE, UPDATE]
        apiGroups: ["trainer.kubeflow.org"]
        apiVersions: ["*"]
        resources: [trainjobs]
      - operations: [CREATE, UPDATE]
        apiGroups: ["workload.codeflare.dev"]
        apiVersions: ["*"]
        resources: [appwrappers]
    matchConditions:
      - name: templates-in-order
        expression: |-
          !(request.kind.kind in ['Job', 'StatefulSet', 'JobSet', 'LeaderWorkerSet', 'RayCluster', 'RayJob', 'RayService']) ||
          [[object, oldObject].map(o,
            request.kind.kind == 'Job' ?
              [[dyn('main'), dyn(o.?spec.?template.orValue({}))]] :
            request.kind.kind == 'StatefulSet' ?
              [[dyn('main'), dyn(o.?spec.?template.orValue({}))]] :
            request.kind.kind == 'JobSet' ?
              o.?spec.?replicatedJobs.optMap(c, type(c) == list ? c.map(e, [dyn(e.?name.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.?spec.?template.orValue({}))]) : []).orValue([]) :
            request.kind.kind == 'LeaderWorkerSet' ?
              [[dyn('leader'), dyn(o.?spec.?leaderWorkerTemplate.?leaderTemplate.orValue({}))]] +
              [[dyn('worker'), dyn(o.?spec.?leaderWorkerTemplate.?workerTemplate.orValue({}))]] :
            request.kind.kind == 'RayCluster' ?
              [[dyn('head'), dyn(o.?spec.?headGroupSpec.?template.orValue({}))]] +
              o.?spec.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, [dyn(e.?groupName.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.orValue({}))]) : []).orValue([]) :
            request.kind.kind == 'RayJob' ?
              [[dyn('head'), dyn(o.?spec.?rayClusterSpec.?headGroupSpec.?template.orValue({}))]] +
              o.?spec.?rayClusterSpec.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, [dyn(e.?groupName.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.orValue({}))]) : []).orValue([]) +
              [[dyn('submitter'), dyn(o.?spec.?submitterPodTemplate.orValue({}))]] :
            [[dyn('head'), dyn(o.?spec.?rayClusterConfig.?headGroupSpec.?template.orValue({}))]] +
              o.?spec.?rayClusterConfig.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, [dyn(e.?groupName.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.orValue({}))]) : []).orValue([])
          )].exists(templates, (
            [object, oldObject].exists(o, (
              o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
              o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
              o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
            )) ||
            templates.exists(t, t.exists(p, p[1].?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)))
          ) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [templates.map(t, t.map(p, [dyn(['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, p[1].?metadata.?annotations[?key])), dyn(p[1].?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)]))].exists(v, v[0] != v[1]) ||
            [templates.map(o, o.map(p, [dyn(p[1].?spec.orValue({}))].map(s,
              (s.?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(s.?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(s.?containers.orValue([])), dyn(s.?initContainers.orValue([])), dyn([s])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            )[0]).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          ))
      - name: pod
        expression: |-
          !(request.kind.kind in ['Pod']) ||
          [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            oldObject.?metadata.?annotations[?'kueue.x-k8s.io/role-hash'].orValue('').matches('-fg[0-9a-f]{8}$') &&
              oldObject.?metadata.?annotations[?'kueue.x-k8s.io/role-hash'].orValue('') != object.?metadata.?annotations[?'kueue.x-k8s.io/role-hash'].orValue('')
          )
      - name: deployment
        expression: |-
          !(request.kind.kind in ['Deployment']) ||
          (
            object.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/') && a[?key] != oldObject.?metadata.?annotations[?key])).orValue(false) ||
            object.?spec.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/') && a[?key] != oldObject.?spec.?template.?metadata.?annotations[?key])).orValue(false)
          )
      - name: cronjob
        expression: |-
          !(request.kind.kind in ['CronJob']) ||
          (
            object.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/') && a[?key] != oldObject.?metadata.?annotations[?key])).orValue(false) ||
            object.?spec.?jobTemplate.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/') && a[?key] != oldObject.?spec.?jobTemplate.?metadata.?annotations[?key])).orValue(false) ||
            object.?spec.?jobTemplate.?spec.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/') && a[?key] != oldObject.?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?key])).orValue(false)
          )
      - name: templates-in-a-map
        expression: |-
          !(request.kind.kind in ['MPIJob', 'PyTorchJob', 'TFJob', 'XGBoostJob', 'PaddleJob', 'JAXJob']) ||
          [[object, oldObject].map(o,
            request.kind.kind == 'MPIJob' ?
              o.?spec.?mpiReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.orValue({}))]) : []).orValue([]) :
            request.kind.kind == 'PyTorchJob' ?
              o.?spec.?pytorchReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.orValue({}))]) : []).orValue([]) :
            request.kind.kind == 'TFJob' ?
              o.?spec.?tfReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.orValue({}))]) : []).orValue([]) :
            request.kind.kind == 'XGBoostJob' ?
              o.?spec.?xgbReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.orValue({}))]) : []).orValue([]) :
            request.kind.kind == 'PaddleJob' ?
              o.?spec.?paddleReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.orValue({}))]) : []).orValue([]) :
            o.?spec.?jaxReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.orValue({}))]) : []).orValue([])
          )].exists(templates, (
            [object, oldObject].exists(o, (
              o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
              o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
              o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
            )) ||
            templates.exists(t, t.exists(p, p[1].?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)))
          ) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [templates.map(t, t.map(p, [p[0], dyn(['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, p[1].?metadata.?annotations[?key])), dyn(p[1].?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [templates.map(o, o.map(p, [dyn(p[1].?spec.orValue({}))].map(s,
              (s.?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(s.?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(s.?containers.orValue([])), dyn(s.?initContainers.orValue([])), dyn([s])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            )[0]).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          ))
      - name: trainjob
        expression: |-
          !(request.kind.kind in ['TrainJob']) ||
          [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?runtimePatches.optMap(s, type(s) == list ? s.map(p, p.?trainingRuntimeSpec.?template.?spec.?replicatedJobs.optMap(l, type(l) == list && l.exists(e, e.?template.?spec.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.hasValue())).orValue(false), [dyn(p.?trainingRuntimeSpec.?template.?spec.?replicatedJobs.optMap(c, type(c) == list ? c.map(e, e.?name) : []).orValue([])), dyn(p.?trainingRuntimeSpec.?template.?spec.?replicatedJobs.optMap(c, type(c) == list ? c.map(e, e.?template.?spec.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution) : []).orValue([]))]) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?podTemplateOverrides.optMap(s, type(s) == list ? s.map(p, p.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.hasValue(), [dyn(p.?targetJobs.optMap(c, type(c) == list ? c.map(e, e.?name) : []).orValue([])), dyn(p.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)]) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [o.?spec.?runtimeRef.?kind, o.?spec.?runtimeRef.?name])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['requests', 'limits'].map(f, [dyn(o.?spec.?trainer.?resourcesPerNode[?f].orValue({}))].map(m, type(m) == map ? m.map(k, true, ' ' + '' + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: sparkapplication
        expression: |-
          !(request.kind.kind in ['SparkApplication']) ||
          [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?driver.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?executor.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?driver.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?executor.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?driver.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?executor.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?driver.?gpu.?quantity.orValue(0) == 0 ? '' : o.?spec.?driver.?gpu.?name.optMap(t, type(t) == string ? t : '').orValue(''))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?executor.?gpu.?quantity.orValue(0) == 0 ? '' : o.?spec.?executor.?gpu.?name.optMap(t, type(t) == string ? t : '').orValue(''))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o,
              [[dyn('driver'), dyn(o.?spec.?driver.?template.orValue({}))]] + [[dyn('executor'), dyn(o.?spec.?executor.?template.orValue({}))]]
            )].exists(templates, [templates.map(o, o.map(p, [dyn(p[1].?spec.orValue({}))].map(s,
              (s.?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(s.?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(s.?containers.orValue([])), dyn(s.?initContainers.orValue([])), dyn([s])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            )[0]).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1])))
          )
      - name: appwrapper
        expression: |-
          !(request.kind.kind in ['AppWrapper']) ||
          [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?components.optMap(c, type(c) == list ? c.map(e, e.?template) : []).orValue([]))].exists(v, v[0] != v[1])
          )
      - name: workload
        expression: |-
          !(request.kind.kind in ['Workload']) ||
          [object, oldObject].exists(o, o != null && size(o.?metadata.?ownerReferences.orValue([])) == 0) &&
          !(request.operation == 'CREATE' && has(request.dryRun) && request.dryRun &&
            object.?metadata.?finalizers.optMap(l, type(l) == list && l.exists(e, e == 'kueue.x-k8s.io/resource-in-use')).orValue(false)) &&
          [[object, oldObject].map(o,
            o.?spec.?podSets.optMap(c, type(c) == list ? c.map(e, [dyn(e.?name.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.orValue({}))]) : []).orValue([])
          )].exists(templates, (
            [object, oldObject].exists(o, (
              o.?spec.?queueName.orValue('') != '' ||
              o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
            )) ||
            templates.exists(t, t.exists(p, p[1].?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)))
          ) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?spec.?queueName])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [templates.map(t, t.map(p, [dyn(['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, p[1].?metadata.?annotations[?key])), dyn(p[1].?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)]))].exists(v, v[0] != v[1]) ||
            [templates.map(o, o.map(p, [dyn(p[1].?spec.orValue({}))].map(s,
              (s.?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(s.?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(s.?containers.orValue([])), dyn(s.?initContainers.orValue([])), dyn([s])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            )[0]).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          ))
  - name: namespaces.flavorguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: flavorguard-system
        name: flavorguard
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, openshift-kueue-operator, flavorguard-system]
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: ["*"]
        resources: [namespaces]
    matchConditions:
      - name: annotated
        expression: |-
          object.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/') && a[?key] != oldObject.?metadata.?annotations[?key])).orValue(false)
  - name: nodepools.flavorguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: flavorguard-system
        name: flavorguard
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, openshift-kueue-operator, flavorguard-system]
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: ["karpenter.sh"]
        apiVersions: ["*"]
        resources: [nodepools]
    matchConditions:
      - name: has-a-baseline
        expression: |-
          [object, oldObject].exists(o, (
            o.?metadata.?annotations[?'flavorguard.dev/applied'].hasValue() ||
            o.?spec.?template.?spec.?requirements.optMap(l, type(l) == list && l.exists(e, e.?key.orValue('') == 'karpenter.k8s.aws/baseline-instance-family-performance')).orValue(false)
          ))
      - name: new-or-changed
        expression: |-
          (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, o.?metadata.?annotations[?'flavorguard.dev/applied'])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?template.?spec.?requirements)].exists(v, v[0] != v[1])
          )
  - name: warnings.flavorguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: flavorguard-system
        name: flavorguard
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kueue-system, openshift-kueue-operator, flavorguard-system]
    rules:
      - operations: [CREATE]
        apiGroups: ["apps"]
        apiVersions: ["*"]
        resources: [deployments]
      - operations: [CREATE]
        apiGroups: ["batch"]
        apiVersions: ["*"]
        resources: [cronjobs]
      - operations: [CREATE]
        apiGroups: ["kueue.x-k8s.io"]
        apiVersions: ["*"]
        resources: [workloads]
      - operations: [DELETE]
        apiGroups: ["kueue.x-k8s.io"]
        apiVersions: ["*"]
        resources: [resourceflavors]
    matchConditions:
      - name: unknown-owner
        expression: |-
          request.kind.kind != 'Workload' || object.?metadata.?ownerReferences.optMap(l, size(l) > 0 && !l.exists(r,
            r.?apiVersion.orValue('').find('^.*/') + r.?kind.orValue('') in [
              'batch/Job',
              'Pod',
              'apps/StatefulSet',
              'apps/Deployment',
              'batch/CronJob',
              'jobset.x-k8s.io/JobSet',
              'leaderworkerset.x-k8s.io/LeaderWorkerSet',
              'ray.io/RayCluster',
              'ray.io/RayJob',
              'ray.io/RayService',
              'kubeflow.org/MPIJob',
              'kubeflow.org/PyTorchJob',
              'kubeflow.org/TFJob',
              'kubeflow.org/XGBoostJob',
              'kubeflow.org/PaddleJob',
              'kubeflow.org/JAXJob',
              'trainer.kubeflow.org/TrainJob',
              'sparkoperator.k8s.io/SparkApplication',
              'workload.codeflare.dev/AppWrapper',
              'kueue.x-k8s.io/Workload'
            ]
          )).orValue(false)
      - name: deployment
        expression: |-
          request.kind.kind != 'Deployment' || (
            object.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].hasValue() ||
            object.?spec.?template.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].hasValue()
          )
      - name: cronjob
        expression: |-
          request.kind.kind != 'CronJob' || (
            object.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].hasValue() ||
            object.?spec.?jobTemplate.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].hasValue() ||
            object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue() &&
              !object.?spec.?jobTemplate.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue()
          )
