# Generated from src/dev/registration by `make generate`. docs/registration.md explains it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-flavorguard
  annotations:
    # Without this, AKS edits each namespaceSelector, and the next server-side apply conflicts with its edit.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: workloads.flavorguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: flavorguard-system
        name: flavorguard
        path: /mutate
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
        resources: [statefulsets]
      - operations: [CREATE, UPDATE]
        apiGroups: ["batch"]
        apiVersions: ["*"]
        resources: [jobs]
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
      - name: job
        expression: |-
          request.kind.kind != 'Job' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?template.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [
              [[dyn('main'), dyn(o.?spec.?template.?spec.orValue({}))]]
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: pod
        expression: |-
          request.kind.kind != 'Pod' || [object, oldObject].exists(o, (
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
      - name: statefulset
        expression: |-
          request.kind.kind != 'StatefulSet' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?template.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [
              [[dyn('main'), dyn(o.?spec.?template.?spec.orValue({}))]]
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: jobset
        expression: |-
          request.kind.kind != 'JobSet' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?replicatedJobs.optMap(l, type(l) == list && l.exists(e, e.?template.?spec.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?replicatedJobs.optMap(c, type(c) == list ? c.map(e, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, e.?template.?spec.?template.?metadata.?annotations[?key])) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?replicatedJobs.optMap(c, type(c) == list ? c.map(e, e.?template.?spec.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [
              o.?spec.?replicatedJobs.optMap(c, type(c) == list ? c.map(e, [dyn(e.?name.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.?spec.?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: leaderworkerset
        expression: |-
          request.kind.kind != 'LeaderWorkerSet' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [
              [[dyn('leader'), dyn(o.?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.orValue({}))]],
              [[dyn('worker'), dyn(o.?spec.?leaderWorkerTemplate.?workerTemplate.?spec.orValue({}))]]
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: raycluster
        expression: |-
          request.kind.kind != 'RayCluster' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?headGroupSpec.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?workerGroupSpecs.optMap(l, type(l) == list && l.exists(e, e.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?headGroupSpec.?template.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, e.?template.?metadata.?annotations[?key])) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?headGroupSpec.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, e.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [
              [[dyn('head'), dyn(o.?spec.?headGroupSpec.?template.?spec.orValue({}))]],
              o.?spec.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, [dyn(e.?groupName.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: rayjob
        expression: |-
          request.kind.kind != 'RayJob' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?rayClusterSpec.?headGroupSpec.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?rayClusterSpec.?workerGroupSpecs.optMap(l, type(l) == list && l.exists(e, e.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false) ||
            o.?spec.?submitterPodTemplate.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?rayClusterSpec.?headGroupSpec.?template.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?rayClusterSpec.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, e.?template.?metadata.?annotations[?key])) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?submitterPodTemplate.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?rayClusterSpec.?headGroupSpec.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?rayClusterSpec.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, e.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?submitterPodTemplate.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [
              [[dyn('head'), dyn(o.?spec.?rayClusterSpec.?headGroupSpec.?template.?spec.orValue({}))]],
              o.?spec.?rayClusterSpec.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, [dyn(e.?groupName.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.?spec.orValue({}))]) : []).orValue([]),
              [[dyn('submitter'), dyn(o.?spec.?submitterPodTemplate.?spec.orValue({}))]]
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: rayservice
        expression: |-
          request.kind.kind != 'RayService' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?rayClusterConfig.?headGroupSpec.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?rayClusterConfig.?workerGroupSpecs.optMap(l, type(l) == list && l.exists(e, e.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?spec.?rayClusterConfig.?headGroupSpec.?template.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?rayClusterConfig.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, e.?template.?metadata.?annotations[?key])) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?rayClusterConfig.?headGroupSpec.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution)].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?rayClusterConfig.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, e.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [
              [[dyn('head'), dyn(o.?spec.?rayClusterConfig.?headGroupSpec.?template.?spec.orValue({}))]],
              o.?spec.?rayClusterConfig.?workerGroupSpecs.optMap(c, type(c) == list ? c.map(e, [dyn(e.?groupName.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: mpijob
        expression: |-
          request.kind.kind != 'MPIJob' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?mpiReplicaSpecs.optMap(m, type(m) == map && m.exists(k, m[k].?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?mpiReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, c[e].?template.?metadata.?annotations[?key])}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, o.?spec.?mpiReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: c[e].?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, [
              o.?spec.?mpiReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: pytorchjob
        expression: |-
          request.kind.kind != 'PyTorchJob' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?pytorchReplicaSpecs.optMap(m, type(m) == map && m.exists(k, m[k].?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?pytorchReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, c[e].?template.?metadata.?annotations[?key])}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, o.?spec.?pytorchReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: c[e].?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, [
              o.?spec.?pytorchReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: tfjob
        expression: |-
          request.kind.kind != 'TFJob' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?tfReplicaSpecs.optMap(m, type(m) == map && m.exists(k, m[k].?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?tfReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, c[e].?template.?metadata.?annotations[?key])}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, o.?spec.?tfReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: c[e].?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, [
              o.?spec.?tfReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: xgboostjob
        expression: |-
          request.kind.kind != 'XGBoostJob' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?xgbReplicaSpecs.optMap(m, type(m) == map && m.exists(k, m[k].?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?xgbReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, c[e].?template.?metadata.?annotations[?key])}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, o.?spec.?xgbReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: c[e].?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, [
              o.?spec.?xgbReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: paddlejob
        expression: |-
          request.kind.kind != 'PaddleJob' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?paddleReplicaSpecs.optMap(m, type(m) == map && m.exists(k, m[k].?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?paddleReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, c[e].?template.?metadata.?annotations[?key])}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, o.?spec.?paddleReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: c[e].?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, [
              o.?spec.?paddleReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: jaxjob
        expression: |-
          request.kind.kind != 'JAXJob' || [object, oldObject].exists(o, (
            o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name'].orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?jaxReplicaSpecs.optMap(m, type(m) == map && m.exists(k, m[k].?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?metadata.?labels[?'kueue.x-k8s.io/queue-name'], o.?metadata.?annotations[?'kueue.x-k8s.io/queue-name']])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?jaxReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, c[e].?template.?metadata.?annotations[?key])}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, o.?spec.?jaxReplicaSpecs.optMap(c, type(c) == map ? c.map(e, {e: c[e].?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution}) : []).orValue([]))].exists(v, !sets.equivalent(v[0], v[1])) ||
            [[object, oldObject].map(o, [
              o.?spec.?jaxReplicaSpecs.optMap(c, type(c) == map ? c.map(e, [dyn(e), dyn(c[e].?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: trainjob
        expression: |-
          request.kind.kind != 'TrainJob' || [object, oldObject].exists(o, (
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
          request.kind.kind != 'SparkApplication' || [object, oldObject].exists(o, (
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
            [[object, oldObject].map(o, [
              [[dyn('driver'), dyn(o.?spec.?driver.?template.?spec.orValue({}))]],
              [[dyn('executor'), dyn(o.?spec.?executor.?template.?spec.orValue({}))]]
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
      - name: appwrapper
        expression: |-
          request.kind.kind != 'AppWrapper' || [object, oldObject].exists(o, (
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
          request.kind.kind != 'Workload' || [object, oldObject].exists(o, o != null && size(o.?metadata.?ownerReferences.orValue([])) == 0) &&
          !(request.operation == 'CREATE' && has(request.dryRun) && request.dryRun &&
            object.?metadata.?finalizers.optMap(l, type(l) == list && l.exists(e, e == 'kueue.x-k8s.io/resource-in-use')).orValue(false)) &&
          [object, oldObject].exists(o, (
            o.?spec.?queueName.orValue('') != '' ||
            o.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false) ||
            o.?spec.?podSets.optMap(l, type(l) == list && l.exists(e, e.?template.?metadata.?annotations.optMap(a, type(a) == map && a.exists(key, key.startsWith('flavorguard.dev/'))).orValue(false))).orValue(false)
          )) && (
            request.operation == 'CREATE' ||
            [[object, oldObject].map(o, [o.?spec.?queueName])].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, o.?metadata.?annotations[?key]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?podSets.optMap(c, type(c) == list ? c.map(e, ['flavorguard.dev/cpu-baseline', 'flavorguard.dev/cpu-tolerance', 'flavorguard.dev/cpu-features', 'flavorguard.dev/gpu-baseline', 'flavorguard.dev/gpu-tolerance', 'flavorguard.dev/allowed-flavors', 'flavorguard.dev/applied'].map(key, e.?template.?metadata.?annotations[?key])) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, o.?spec.?podSets.optMap(c, type(c) == list ? c.map(e, e.?template.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution) : []).orValue([]))].exists(v, v[0] != v[1]) ||
            [[object, oldObject].map(o, [
              o.?spec.?podSets.optMap(c, type(c) == list ? c.map(e, [dyn(e.?name.optMap(t, type(t) == string ? t : '').orValue('')), dyn(e.?template.?spec.orValue({}))]) : []).orValue([])
            ].map(pods, pods.map(p,
              (p[1].?resourceClaims.optMap(l, type(l) == list && size(l) > 0).orValue(false) ? ' ' + p[0] : '') +
              [dyn(p[1].?overhead.orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0] +
              [dyn(p[1].?containers.orValue([])), dyn(p[1].?initContainers.orValue([])), dyn([p[1]])].map(l, type(l) != list ? '' : l.map(c,
                ['requests', 'limits'].map(f, [dyn(c.?resources[?f].orValue({}))].map(m, type(m) == map ? m.map(k, k.contains('/'), ' ' + p[0] + ':' + c.?name.optMap(t, type(t) == string ? t : '').orValue('') + ':' + f + ':' + k + ((type(m[k]) == string ? m[k].matches('^[+]?[0.]*[1-9]') : m[k] != null && m[k] != 0) ? '' : '=0')).join() : '')[0]).join()
              ).join()).join()
            ).join()).join().split(' '))].exists(v, size(v[0]) + size(v[1]) > 500 ? object.?spec != oldObject.?spec : !sets.equivalent(v[0], v[1]))
          )
  - name: nodepools.flavorguard.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: flavorguard-system
        name: flavorguard
        path: /mutate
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
