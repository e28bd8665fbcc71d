# A nightly pipeline for the local cluster's group `vision`. Each command only says what a real
# one would do, since simulated nodes run nothing but echo, sleep and exit.
apiVersion: moorage.dev/v1alpha1
kind: SyncSet
metadata: {name: nightly-model}
spec:
  group: vision
  displayName: Nightly model
  schedule: {cron: "30 2 * * *", timezone: Europe/Paris}
  keptGenerations: 1
  # Each generation gets its own, on the node where a stage first writes them.
  ponds:
    - {name: features, size: 10Gi}
    - {name: model, size: 1Gi}
  stages:
    - name: extract
      writes: [features]
      retries: 2
      roles:
        - instanceType: p100
          image: pytorch
          command: echo "extracting from $MOORAGE_SLICE_START to $MOORAGE_SLICE_END"
    - name: train
      after: [extract]
      reads: [features]
      writes: [model]
      activeDeadlineSeconds: 7200
      # A gang: all three pods start together, or none does.
      roles:
        - name: worker
          replicas: 2
          instanceType: p100
          image: pytorch
          command: echo "training as rank $RANK of $WORLD_SIZE"; sleep 1
        - name: server
          auxiliary: true
          instanceType: cpu-small
          image: pytorch
          command: echo "serving parameters"; sleep infinity
    - name: evaluate
      after: [train]
      reads: [features, model]
      roles:
        - instanceType: p100
          image: pytorch
          command: echo "evaluating the model of $MOORAGE_GENERATION"
