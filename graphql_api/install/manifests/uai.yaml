# What a UAI class names unless it is told otherwise, and where brokers run.
apiVersion: v1
kind: Namespace
metadata:
  name: user
---
apiVersion: v1
kind: Namespace
metadata:
  name: uas
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: uai-priority
value: -100
preemptionPolicy: Never
description: SSH login pods, which make way for the system's services.
