apiVersion: v2
name: moorage
description: One GraphQL API for running a shared GPU Kubernetes cluster.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
annotations:
  artifacthub.io/license: Apache-2.0
