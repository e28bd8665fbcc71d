# No schema checks a spec. Moorage does that itself, so that it can list a malformed object
# together with its problem, and so that fields it does not know are kept.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: instancetypes.primehub.io
spec:
  group: primehub.io
  scope: Namespaced
  names:
    kind: InstanceType
    plural: instancetypes
    singular: instancetype
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: images.primehub.io
spec:
  group: primehub.io
  scope: Namespaced
  names:
    kind: Image
    plural: images
    singular: image
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: datasets.primehub.io
spec:
  group: primehub.io
  scope: Namespaced
  names:
    kind: Dataset
    plural: datasets
    singular: dataset
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: elasticquotatrees.scheduling.sigs.k8s.io
  annotations:
    # Kubernetes refuses a group under k8s.io without this annotation.
    api-approved.kubernetes.io: unapproved, kept for compatibility with existing quota trees
spec:
  group: scheduling.sigs.k8s.io
  scope: Namespaced
  names:
    kind: ElasticQuotaTree
    plural: elasticquotatrees
    singular: elasticquotatree
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceclasses.moorage.dev
spec:
  group: moorage.dev
  scope: Cluster
  names:
    kind: ResourceClass
    plural: resourceclasses
    singular: resourceclass
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: extendedresources.moorage.dev
spec:
  group: moorage.dev
  scope: Cluster
  names:
    kind: ExtendedResource
    plural: extendedresources
    singular: extendedresource
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: uaiclasses.moorage.dev
spec:
  group: moorage.dev
  scope: Namespaced
  names:
    kind: UAIClass
    plural: uaiclasses
    singular: uaiclass
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: uaivolumes.moorage.dev
spec:
  group: moorage.dev
  scope: Namespaced
  names:
    kind: UAIVolume
    plural: uaivolumes
    singular: uaivolume
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: syncsets.moorage.dev
spec:
  group: moorage.dev
  scope: Namespaced
  names:
    kind: SyncSet
    plural: syncsets
    singular: syncset
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Group, type: string, jsonPath: .spec.group}
        - {name: Schedule, type: string, jsonPath: .spec.schedule.cron}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dataponds.moorage.dev
spec:
  group: moorage.dev
  scope: Namespaced
  names:
    kind: DataPond
    plural: dataponds
    singular: datapond
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Sync set, type: string, jsonPath: .spec.syncSet}
        - {name: Size, type: string, jsonPath: .spec.size}
        - {name: Dataset, type: string, jsonPath: .spec.dataset}
        - {name: Nodes, type: string, jsonPath: .spec.nodes}
        - {name: Written by, type: string, jsonPath: .spec.writtenBy}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
# The two views. They have no status subresource, so that each change is one write.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names:
    kind: Queue
    plural: queues
    singular: queue
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Policy, type: string, jsonPath: .spec.queuePolicy}
        - {name: Waiting, type: string, jsonPath: .metadata.annotations.moorage\.dev/waiting}
        - {name: Next, type: string, jsonPath: ".status.queueItemDetails.active[0].name"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queueunits.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names:
    kind: QueueUnit
    plural: queueunits
    singular: queueunit
    shortNames: [qu]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Queue, type: string, jsonPath: .spec.queue}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Position, type: string, jsonPath: .metadata.annotations.moorage\.dev/position}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Priority, type: integer, priority: 1, jsonPath: .spec.priority}
        - name: Estimated start
          type: string
          priority: 1
          jsonPath: .metadata.annotations.moorage\.dev/estimated-start
        - {name: Message, type: string, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
