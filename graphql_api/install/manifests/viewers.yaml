# Kubernetes adds this to its roles view, edit and admin: who may see a job may see why it waits.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-viewers
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [scheduling.x-k8s.io]
    resources: [queueunits]
    verbs: [get, list, watch]
