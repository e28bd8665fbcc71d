# A small site: one team with a quota, a shared volume and data, and what everybody may use.
# The order does not matter.
apiVersion: moorage.dev/v1alpha1
kind: Group
metadata: {name: robotics}
spec:
  displayName: Robotics lab
  namespace: robotics
  queue: root-robotics
  quotaGpu: 1
  projectQuotaGpu: 4
  projectQuotaMemory: 256Gi
  enabledSharedVolume: true
  sharedVolumeCapacity: 50Gi
  members: [lab-lead, lab-student]
  admins: [lab-lead]
  instanceTypes: [one-gpu]
  datasets:
    - {name: recordings, writable: true}
---
apiVersion: moorage.dev/v1alpha1
kind: Group
metadata: {name: everyone}
spec:
  images: [notebook]
---
apiVersion: moorage.dev/v1alpha1
kind: User
metadata: {name: lab-lead}
spec: {email: lab-lead@example.com, volumeCapacity: 40Gi}
---
apiVersion: moorage.dev/v1alpha1
kind: User
metadata: {name: lab-student}
spec: {email: lab-student@example.com}
---
apiVersion: scheduling.sigs.k8s.io/v1beta1
kind: ElasticQuotaTree
metadata: {name: elasticquotatree}
spec:
  root:
    name: root
    max: {nvidia.com/gpu: 8}
    children:
      - name: robotics
        min: {nvidia.com/gpu: 2}
        max: {nvidia.com/gpu: 4}
        namespaces: [robotics]
---
apiVersion: primehub.io/v1alpha1
kind: InstanceType
metadata: {name: one-gpu}
spec:
  limits.cpu: 4
  limits.memory: 16G
  limits.nvidia.com/gpu: 1
  requests.cpu: 500m
---
apiVersion: primehub.io/v1alpha1
kind: Image
metadata: {name: notebook}
spec: {url: "registry.example.com/notebook:1.10"}
---
apiVersion: primehub.io/v1alpha1
kind: Dataset
metadata: {name: recordings}
spec: {type: pv, volumeSize: 25Gi}
