# The demonstration: a small research institute with 22 GPUs.
---
apiVersion: scheduling.sigs.k8s.io/v1beta1
kind: ElasticQuotaTree
metadata:
  name: elasticquotatree
spec:
  root:
    name: root
    min: {cpu: 120, memory: 480Gi, nvidia.com/gpu: 22}
    max: {cpu: 120, memory: 480Gi, nvidia.com/gpu: 22}
    children:
      - name: research
        min: {cpu: 88, memory: 352Gi, nvidia.com/gpu: 14}
        max: {cpu: 120, memory: 480Gi, nvidia.com/gpu: 18}
        children:
          - name: vision
            min: {cpu: 24, memory: 96Gi, nvidia.com/gpu: 2}
            max: {cpu: 48, memory: 192Gi, nvidia.com/gpu: 4}
            namespaces: [vision]
          - name: speech
            min: {cpu: 64, memory: 256Gi, nvidia.com/gpu: 12}
            max: {cpu: 96, memory: 384Gi, nvidia.com/gpu: 16}
            namespaces: [speech]
      - name: teaching
        min: {cpu: 32, memory: 128Gi, nvidia.com/gpu: 6}
        max: {cpu: 48, memory: 192Gi, nvidia.com/gpu: 8}
        namespaces: [teaching]
---
apiVersion: primehub.io/v1alpha1
kind: InstanceType
metadata: {name: cpu-small}
spec: {displayName: Two cores, limits.cpu: 2, limits.memory: 4G}
---
apiVersion: primehub.io/v1alpha1
kind: InstanceType
metadata: {name: any-gpu}
spec: {displayName: Any one GPU, limits.cpu: 2, limits.memory: 8G, limits.nvidia.com/gpu: 1}
---
apiVersion: primehub.io/v1alpha1
kind: InstanceType
metadata: {name: p100}
spec:
  displayName: One P100
  limits.cpu: 2
  limits.memory: 8G
  limits.nvidia.com/gpu: 1
  gpuClasses: [nvidia.tesla.p100]
---
apiVersion: primehub.io/v1alpha1
kind: InstanceType
metadata: {name: a100-or-t4}
spec:
  displayName: An A100, or else a T4
  limits.cpu: 4
  limits.memory: 16G
  limits.nvidia.com/gpu: 1
  gpuClasses: [nvidia.a100, nvidia.tesla.t4]
---
apiVersion: moorage.dev/v1alpha1
kind: ResourceClass
metadata: {name: large-memory}
spec:
  selector:
    matchExpressions:
      - {key: memory, operator: Gt, values: [20GiB]}
---
apiVersion: primehub.io/v1alpha1
kind: InstanceType
metadata: {name: gpu-share}
spec:
  displayName: 8 GiB of a large GPU
  limits.cpu: 2
  limits.memory: 8G
  gpuMemory: 8Gi
  gpuClasses: [large-memory]
---
apiVersion: primehub.io/v1alpha1
kind: Image
metadata: {name: pytorch}
spec: {displayName: PyTorch, url: "registry.example.com/demo/pytorch:latest"}
---
apiVersion: primehub.io/v1alpha1
kind: Dataset
metadata: {name: samples}
spec: {displayName: Sample data, type: pv}
