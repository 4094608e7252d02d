---
apiVersion: v2
name: node-feature-discovery
description: Stand-in for NFD's chart. It has only the worker.
version: 0.19.0
appVersion: v0.19.0
