"""How Moorage marks what it guards, holds and releases. Users cannot write these."""

from graphql_api.pods import labels

# On a namespace, as "true": the webhook and the policy apply there.
GUARDED = "moorage.dev/guarded"
# The scheduling gate that holds a pod.
GATE = labels.GATE
# The label of what the webhook has held. Its value is the object's kind, since operators copy
# labels to what they create.
HELD = labels.HELD
# The annotation of what Moorage has released: by which attempt, and with which constraints.
RELEASED = "moorage.dev/released"

# Users may write this one. It annotates a pod or its template with the acceptable classes of GPU,
# best first and joined by commas.
GPU_CLASSES = "moorage.dev/gpu-classes"
