# The users who create the children of queued work, under the names that their own manifests and
# charts give them. What they create for a job of a queued kind is not held a second time.
- system:serviceaccount:kube-system:job-controller
- system:kube-controller-manager
- system:serviceaccount:default:kuberay-operator
- system:serviceaccount:ray-system:kuberay-operator
- system:serviceaccount:kuberay-system:kuberay-operator
- system:serviceaccount:jobset-system:jobset-controller-manager
- system:serviceaccount:jobset-system:jobset-controller
- system:serviceaccount:kubeflow:training-operator
- system:serviceaccount:mpi-operator:mpi-operator
