apiVersion: v2
name: lockstep
description: A cluster of Lockstep workers, which run Kafka Connect's connectors
type: application
# `make chart` puts the release's version in both.
version: 0.1.0-dev
appVersion: 0.1.0-dev
kubeVersion: ">=1.27.0-0"
