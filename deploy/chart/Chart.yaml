apiVersion: v2
name: unschedwatch
description: Monitors the pods that the scheduler cannot place, and can reset their stale verdicts.
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.25.0-0"
