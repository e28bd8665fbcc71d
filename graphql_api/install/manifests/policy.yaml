# What nobody but Moorage may do in a guarded namespace. Kubernetes decides all of it, so it holds
# while Moorage is down. Whoever installs this replaces the placeholders as text.
#
# The expressions keep to the CEL of Kubernetes 1.30. They read objects as `dyn`, so that they
# type-check against every kind, whether it is installed or not.
#
# Binding a pod needs no rule. No stock role for users allows it, and a gated pod cannot be bound.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorage-work
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/resize]
        operations: [CREATE, UPDATE]
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs]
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

    - name: not-a-mirror-pod
      expression: |-
        !(request.userInfo.username.startsWith('system:node:')
          && 'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))

    # Anybody can write an owner, so the requester counts too. What the webhook has held waits for
    # itself, whichever owner it names, and no operator may adopt it.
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
              'kubeflow.org/v2beta1/MPIJob'])
          && (oldObject == null
            || oldObject.metadata.?labels[?'moorage.dev/held'].orValue('') != request.kind.kind))

  # CEL has no functions. So a variable maps one expression over `versions`, and has the answer for
  # the new object at [0] and for the old one at [1]. On a create, the old one is empty.
  variables:
    - name: kind
      expression: request.kind.kind
    - name: isNew
      expression: request.operation == 'CREATE'
    - name: versions
      expression: |-
        [dyn(object), variables.isNew ? dyn({'metadata': {}, 'spec': {}}) : dyn(oldObject)]

    - name: isHeld
      expression: |-
        variables.versions.map(work,
          variables.kind == 'Pod'
            ? work.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'moorage.dev/queue')
          : variables.kind in ['PyTorchJob', 'TFJob', 'MPIJob']
            ? work.?spec.?runPolicy.?suspend.orValue(false) == true
          : work.?spec.?suspend.orValue(false) == true)

    - name: borrowsCluster
      expression: |-
        variables.versions.map(work,
          variables.kind == 'RayJob' && size(work.?spec.?clusterSelector.orValue({})) > 0)

    - name: isDaemon
      expression: |-
        request.userInfo.username in [
          'system:serviceaccount:kube-system:daemon-set-controller',
          'system:kube-controller-manager']
        && object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.?controller.orValue(false)
          && owner.apiVersion == 'apps/v1' && owner.kind == 'DaemonSet')

    # The queued job that it is a child of, as a list of one or none.
    - name: parents
      expression: |-
        variables.versions.map(work, work.metadata.?ownerReferences.orValue([])
          .filter(owner, owner.?controller.orValue(false) && owner.kind in [
            'Job', 'JobSet', 'RayCluster', 'RayJob', 'PyTorchJob', 'TFJob', 'MPIJob'])
          .map(owner, owner.uid))

    # A parent resumes its children without asking, so a suspended child is not free either.
    - name: isFree
      expression: |-
        variables.isNew || variables.borrowsCluster[0]
        || variables.isHeld[0] && (size(variables.parents[1]) == 0 || variables.kind == 'Pod')

    - name: specs
      expression: |-
        variables.versions.map(work, variables.kind == 'RayJob'
          ? work.?spec.?rayClusterSpec.orValue({}) : work.?spec.orValue({}))

    - name: scales
      expression: variables.specs.map(spec, spec.?enableInTreeAutoscaling.orValue(false) == true)

    # Pods that are alike. Their `group` may have replicas, and their `job` parallelism. While the
    # spec stays there are none, so nothing that is in it can block a change of finalizers.
    - name: parts
      expression: |-
        [0, 1].map(i, [variables.versions[i]].map(work, [variables.specs[i]].map(spec,
          size(work.?spec.orValue({})) == 0
          || variables.versions[0].?spec == variables.versions[1].?spec ? dyn([])
          : variables.kind == 'Pod' ? [{'name': dyn('the pod'), 'pod': dyn({'spec': spec})}]
          : variables.kind == 'Job' ? [
            {'name': dyn('the job'), 'job': dyn({'spec': spec}), 'pod': spec.template}]
          : variables.kind == 'JobSet' ? spec.?replicatedJobs.orValue([]).map(group, {
            'name': dyn('the job ' + group.?name.orValue('')),
            'group': dyn(group),
            'job': dyn(group.?template.orValue({})),
            'pod': dyn(group.?template.?spec.?template.orValue({}))})
          : variables.kind in ['RayCluster', 'RayJob'] ? [{
              'name': dyn('the head'),
              'group': dyn(spec.?headGroupSpec.orValue({})),
              'pod': dyn(spec.?headGroupSpec.?template.orValue({}))}]
            + spec.?workerGroupSpecs.orValue([]).map(group, {
              'name': dyn('the group ' + group.?groupName.orValue('')),
              'group': dyn(group),
              'pod': dyn(group.?template.orValue({}))})
            + (!variables.scales[i] ? [] : [{
              'name': dyn('the autoscaler'),
              'pod': dyn({'spec': spec.?autoscalerOptions.orValue({})})}])
            + (variables.kind != 'RayJob' ? [] : [{
              'name': dyn('the submitter in ' + work.spec.?submissionMode.orValue('K8sJobMode')),
              'pod': dyn(work.spec.?submitterPodTemplate.orValue({}))}])
          : [spec[?{
              'PyTorchJob': 'pytorchReplicaSpecs',
              'TFJob': 'tfReplicaSpecs',
              'MPIJob': 'mpiReplicaSpecs'}[variables.kind]].orValue({})].map(roles,
            roles.map(role, {
              'name': dyn('the role ' + role),
              'group': dyn(roles[role]),
              'pod': dyn(roles[role].?template.orValue({}))}))[0]
        )[0])[0])

    # All that a part's charge and place follow from. Whole templates would not do: an operator
    # writes them back with defaults filled in, and with 1 as "1".
    - name: shapes
      expression: |-
        variables.parts.map(parts, parts.map(part,
          [dyn(part.pod.?spec.orValue({}))].map(pod, {
            'name': dyn(part.name),
            'replicas': dyn(part.?group.?replicas.orValue(1)),
            'minReplicas': dyn(part.?group.?minReplicas.orValue(0)),
            'maxReplicas': dyn(part.?group.?maxReplicas.orValue(2147483647)),
            'numOfHosts': dyn(part.?group.?numOfHosts.orValue(1)),
            'parallelism': dyn(part.?job.?spec.?parallelism.orValue(1)),
            'completions': dyn(part.?job.?spec.?completions.orValue(2147483647)),
            'aim': dyn([
              'nodeSelector', 'affinity', 'resourceClaims', 'runtimeClassName',
              'priorityClassName', 'schedulerName'
            ].map(field, pod[?field].orValue({}))),
            'startup': dyn(pod.?initContainers.orValue([]).map(container,
              container.?name.orValue('') + ' ' + container.?restartPolicy.orValue(''))),
            'containers': dyn(
              ([pod] + pod.?containers.orValue([]) + pod.?initContainers.orValue([])).map(each, {
                'name': dyn(each.?name.orValue('')),
                'requests': dyn(each.?resources.?requests.orValue({})),
                'limits': dyn(each.?resources.?limits.orValue({}))}))
          })[0]))

    # Each part, with what it was. That is nothing if it is one more of its name.
    - name: changes
      expression: |-
        variables.isFree ? [] : variables.shapes[0].map(now, {
          'now': dyn(now),
          'before': dyn([variables.shapes[1].filter(old, old.name == now.name)].map(before,
            size(before) < size(variables.shapes[0].filter(other, other.name == now.name))
              ? [] : before)[0])})

    - name: added
      expression: variables.changes.filter(part, size(part.before) == 0).map(part, part.now.name)

    # Ray's autoscaler moves `replicas` at will, and so is charged for `maxReplicas`.
    - name: multiplied
      expression: |-
        variables.changes.filter(part, part.before.exists(old,
          ['maxReplicas', 'numOfHosts', 'parallelism', 'completions'].exists(count,
            part.now[count] > old[count])
          || ['replicas', 'minReplicas'].exists(count,
            part.now[count] > old[count]
            && part.now[count] > old[variables.scales[0] ? 'maxReplicas' : 'replicas'])
        )).map(part, part.now.name)

    # A pod may shrink. A template may not, since the pods that were made from it stay as they are.
    - name: reshaped
      expression: |-
        variables.changes.filter(part, part.before.exists(old,
          part.now.aim != old.aim || part.now.startup != old.startup
          || size(part.now.containers) != size(old.containers)
          || !part.now.containers.all(now, old.containers.exists(was,
            was.name == now.name && ['requests', 'limits'].all(side,
              now[side] == was[side]
              || size(now[side]) == size(was[side]) && now[side].all(resource,
                resource in was[side]
                && quantity(string(now[side][resource]))
                  .compareTo(quantity(string(was[side][resource])))
                  in (variables.kind == 'Pod' ? [-1, 0] : [0])))))
        )).map(part, part.now.name)

    - name: nodeNames
      expression: |-
        variables.parts.map(parts,
          parts.map(part, part.pod.?spec.?nodeName.orValue('')).filter(name, name != ''))

    # Moorage's labels and annotation, as lists of key=value: at [0] and [1] those of the object, at
    # [2] and [3] those of its templates. A Ray group has labels for its pods too.
    - name: marks
      expression: |-
        (variables.versions.map(work, dyn([[work.metadata]]))
          + variables.parts.map(parts, dyn(parts.map(part, [
            dyn(part.pod.?metadata.orValue({})),
            dyn(part.?job.?metadata.orValue({})),
            dyn(part.?group.orValue({}))])))
        ).map(parts, parts.map(places, places.map(place, (
          place.?labels.orValue({}).filter(key,
            key in [
              'moorage.dev/held', 'moorage.dev/workload', 'moorage.dev/attempt',
              'moorage.dev/owner', 'moorage.dev/group', 'primehub.io/user', 'primehub.io/group']
            || key == 'app.kubernetes.io/managed-by' && place.labels[key] == 'moorage'
          ).map(key, key + '=' + string(place.labels[key]))
          + ['moorage.dev/released'].filter(key, key in place.?annotations.orValue({}))
            .map(key, key + '=' + string(place.annotations[key]))
        ).join('\n')).join('\n')).join('\n').split('\n').filter(mark, mark != ''))

    - name: ownHold
      expression: "'moorage.dev/held=' + variables.kind"

    - name: forged
      expression: |-
        variables.marks[0].filter(mark,
          !(mark in variables.marks[1] || variables.isNew && mark == variables.ownHold))
        + variables.marks[1].filter(mark, !(mark in variables.marks[0]))
        + variables.marks[2].filter(mark, !(mark in variables.marks[3]))

  validations:
    - expression: variables.isDaemon || sets.contains(variables.nodeNames[1], variables.nodeNames[0])
      reason: Forbidden
      message: >-
        nodeName would skip Moorage's queue. To ask for a node, use a nodeSelector on
        kubernetes.io/hostname.

    - expression: |-
        !variables.isNew || variables.isHeld[0] || variables.borrowsCluster[0] || variables.isDaemon
      reason: Forbidden
      message: >-
        Work in this namespace waits for quota, and Moorage's webhook has not held this. Create a
        job suspended, or a pod with the scheduling gate moorage.dev/queue.

    - expression: variables.isHeld[0] || !variables.isHeld[1] || variables.borrowsCluster[1]
      reason: Forbidden
      message: >-
        Only Moorage releases work in this namespace, once its quota allows. Leave suspend or the
        scheduling gate as it is; `kubectl get queueunits` says why it waits.

    - expression: variables.isNew || variables.borrowsCluster[0] == variables.borrowsCluster[1]
      reason: Forbidden
      message: >-
        clusterSelector decides whether a RayJob is queued, so it cannot be added or removed. Create
        a new RayJob.

    - expression: |-
        !variables.borrowsCluster[0] || variables.shapes[0].all(part,
          !part.name.startsWith('the submitter') || part in variables.shapes[1]
          || part.containers.all(each, each.limits.all(resource, !resource.contains('/')))
            && !variables.versions[0].spec.?submitterPodTemplate.?spec.?resourceClaims.hasValue())
      reason: Forbidden
      message: >-
        A RayJob with clusterSelector is not queued, so its submitterPodTemplate cannot have
        devices. Give them to the cluster.

    - expression: size(variables.added) == 0
      reason: Forbidden
      messageExpression: >-
        'Moorage has not admitted ' + variables.added[0]
        + '. Suspend the job, or the one that owns it, and it is queued again with the change.'

    - expression: size(variables.multiplied) == 0
      reason: Forbidden
      messageExpression: >-
        'This gives ' + variables.multiplied[0] + ' more pods than Moorage admitted.'
        + ' Suspend the job, or the one that owns it, and it is queued again with the change.'

    - expression: size(variables.reshaped) == 0
      reason: Forbidden
      messageExpression: >-
        variables.kind == 'Pod'
        ? 'This gives the pod more than Moorage admitted. Create a larger pod in its place.'
        : 'This changes the containers, resources or placement of ' + variables.reshaped[0]
        + ', as Moorage admitted them, with any nodeSelector or affinity that it added.'
        + ' Suspend the job, or the one that owns it, and it is queued again with the change.'

    - expression: |-
        variables.isFree || variables.kind != 'RayJob'
        || variables.versions[0].?spec.?shutdownAfterJobFinishes.orValue(false) == true
        || variables.versions[1].?spec.?shutdownAfterJobFinishes.orValue(false) == false
      reason: Forbidden
      message: shutdownAfterJobFinishes must stay true, or the cluster would outlive its quota.

    - expression: size(variables.forged) == 0
      reason: Forbidden
      messageExpression: >-
        'Only Moorage sets, changes or removes ' + variables.forged[0].split('=')[0]
        + '. Leave it out of a manifest, and as it is in a live object.'

    - expression: |-
        sets.contains(variables.parents[1], variables.parents[0])
        || variables.isNew && (variables.kind == 'Pod' || variables.ownHold in variables.marks[0])
      reason: Forbidden
      message: >-
        Only an operator may make a queued job the controller of other work, which then runs on that
        job's quota. Leave ownerReferences alone, or add the operator to the chart's guard.operators.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorage-work
spec:
  policyName: moorage-work
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        moorage.dev/guarded: "true"
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "${OWN_NAMESPACE}"]
---
# A Scale does not say whether its job is suspended, so none may go up.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorage-scale
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [jobset.x-k8s.io, ray.io, kubeflow.org]
        apiVersions: ["*"]
        resources:
          - jobsets/scale
          - rayclusters/scale
          - rayjobs/scale
          - pytorchjobs/scale
          - tfjobs/scale
          - mpijobs/scale
        operations: [UPDATE]
  validations:
    - expression: dyn(object).?spec.?replicas.orValue(0) <= dyn(oldObject).?spec.?replicas.orValue(0)
      reason: Forbidden
      message: >-
        Scaling up would give the job more pods than Moorage admitted. Suspend it and raise replicas
        in its spec, and it is queued again with the change.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorage-scale
spec:
  policyName: moorage-scale
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        moorage.dev/guarded: "true"
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, "${OWN_NAMESPACE}"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorage-namespaces
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # Labels can be written through both subresources.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        operations: [UPDATE]
  validations:
    - expression: |-
        object.metadata.?labels[?'moorage.dev/guarded'].orValue('') == 'true'
        || request.userInfo.username == '${MOORAGE_USER}'
        || authorizer.group('*').resource('*').check('*').allowed()
      reason: Forbidden
      message: >-
        The label moorage.dev/guarded keeps this namespace to its quota. Ask an administrator to
        take the namespace out of the quota tree.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorage-namespaces
spec:
  policyName: moorage-namespaces
  validationActions: [Deny]
  matchResources:
    # It matches if the old or the new object does.
    objectSelector:
      matchLabels:
        moorage.dev/guarded: "true"
