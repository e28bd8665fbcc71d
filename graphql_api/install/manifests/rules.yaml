# All that Moorage may do in Kubernetes, as RBAC rules, by where they apply.

# The namespace of instance types, images and datasets.
catalog:
  - apiGroups: [primehub.io]
    resources: [instancetypes, images, datasets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]

# The namespace of the quota tree.
quota:
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [elasticquotatrees]
    verbs: [get, list, watch, create, patch, delete]

# Everywhere, since a group may be given any namespace.
cluster:
  - apiGroups: [""]
    resources: [nodes, events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, services]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses]
    verbs: [get, create]
