# Whoever installs this replaces the placeholders as text, and gives each webhook a `clientConfig`
# whose path is the first word of its name. Kubernetes itself decides the conditions, so all that
# they leave out goes on while Moorage is down.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: moorage
webhooks:
  - name: hold.moorage.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    namespaceSelector:
      matchLabels:
        moorage.dev/guarded: "true"
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "${OWN_NAMESPACE}"]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE, UPDATE]
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs, cronjobs]
        operations: [CREATE, UPDATE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets]
        operations: [CREATE, UPDATE]
      - apiGroups: [jobset.x-k8s.io]
        apiVersions: [v1alpha2]
        resources: [jobsets]
        operations: [CREATE, UPDATE]
      - apiGroups: [ray.io]
        apiVersions: [v1]
        resources: [rayclusters, rayjobs]
        operations: [CREATE, UPDATE]
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        resources: [pytorchjobs, tfjobs]
        operations: [CREATE, UPDATE]
      - apiGroups: [kubeflow.org]
        apiVersions: [v2beta1]
        resources: [mpijobs]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: not-by-moorage
        expression: request.userInfo.username != '${MOORAGE_USER}'

      - name: not-for-a-daemon-set
        expression: |-
          !(request.userInfo.username in [
              'system:serviceaccount:kube-system:daemon-set-controller',
              'system:kube-controller-manager']
            && object.metadata.?ownerReferences.orValue([]).exists(owner,
              owner.?controller.orValue(false)
              && owner.apiVersion == 'apps/v1' && owner.kind == 'DaemonSet'))

      - name: not-a-mirror-pod
        expression: |-
          !(request.userInfo.username.startsWith('system:node:')
            && 'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))

      # Anybody can write an owner, so the requester counts too.
      - name: not-a-child-of-queued-work
        expression: |-
          !(request.userInfo.username in ${OPERATORS}
            && object.metadata.?ownerReferences.orValue([]).exists(owner,
              owner.?controller.orValue(false)
              && owner.apiVersion + '/' + owner.kind in [
                'batch/v1/Job',
                'jobset.x-k8s.io/v1alpha2/JobSet',
                'ray.io/v1/RayCluster',
                'ray.io/v1/RayJob',
                'kubeflow.org/v1/PyTorchJob',
                'kubeflow.org/v1/TFJob',
                'kubeflow.org/v2beta1/MPIJob']))

      # So labels and finalizers can always be changed.
      - name: has-a-new-spec
        expression: request.operation == 'CREATE' || object.?spec != oldObject.?spec

      # A condition has no variables, so `[value].exists(name, ...)` stands in for one. `arrives` is
      # for new work of a queued kind. Each `group` has a pod template, and may have replicas. The
      # last lines match the names of resource classes.
      - name: is-to-be-held-refused-or-rewritten
        expression: |-
          [request.kind.kind].exists(kind,
          [request.operation == 'CREATE'
            && !(kind in ['Deployment', 'StatefulSet', 'CronJob'])].exists(arrives,
          [kind == 'RayJob' ? object.spec.?rayClusterSpec.orValue({}) : object.spec].exists(spec,
            arrives && (
              !(kind in ['PyTorchJob', 'TFJob', 'MPIJob']
                ? object.spec.?runPolicy.?suspend.orValue(false)
                : object.spec.?suspend.orValue(false))
              || object.metadata.?ownerReferences.orValue([]).exists(owner,
                owner.?controller.orValue(false))
              || kind == 'RayJob' && !object.spec.?shutdownAfterJobFinishes.orValue(false)
              || spec.?enableInTreeAutoscaling.orValue(false)
                && spec.?workerGroupSpecs.orValue([]).exists(group,
                  group.?maxReplicas.orValue(2147483647) == 2147483647))
            || (
              kind == 'Pod' ? [dyn({'template': object})]
              : kind == 'CronJob' ? [spec.jobTemplate.spec]
              : kind == 'JobSet' ? spec.?replicatedJobs.orValue([]).map(job,
                job.?template.?spec.orValue({}))
              : kind in ['RayCluster', 'RayJob'] ? [dyn(spec.?headGroupSpec.orValue({}))]
                + spec.?workerGroupSpecs.orValue([])
                + (has(object.spec.submitterPodTemplate)
                  ? [dyn({'template': object.spec.submitterPodTemplate})] : [])
              : kind == 'PyTorchJob' ? spec.?pytorchReplicaSpecs.orValue({}).map(role,
                spec.pytorchReplicaSpecs[role])
              : kind == 'TFJob' ? spec.?tfReplicaSpecs.orValue({}).map(role,
                spec.tfReplicaSpecs[role])
              : kind == 'MPIJob' ? spec.?mpiReplicaSpecs.orValue({}).map(role,
                spec.mpiReplicaSpecs[role])
              : [spec]
            ).exists(group,
              arrives && (
                !has(group.template)
                || group.?replicas.orValue(0) < 0
                || group.template.?spec.?nodeName.orValue('') != '')
              || (group.?template.?spec.?containers.orValue([])
                + group.?template.?spec.?initContainers.orValue([])).exists(container,
                [container.?resources.?limits.orValue({}),
                  container.?resources.?requests.orValue({})].exists(amounts,
                  amounts.exists(name, !(
                    name in ['cpu', 'memory', 'ephemeral-storage', 'storage', 'pods', 'gpu', 'gpuMemory']
                    || name.contains('/')
                    || name.startsWith('hugepages-')))))))))

  # If this call fails, the leader adds the label as soon as it can.
  - name: label.moorage.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [CREATE]
