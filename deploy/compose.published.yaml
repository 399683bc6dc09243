# Opens the coordinator of compose.yaml to other hosts, and so brings TLS with it.
#
#   export NEUROND_TLS_DIR=$PWD/tls NEUROND_PUBLISH=0.0.0.0:50052
#   docker compose -f deploy/compose.yaml -f deploy/compose.published.yaml up -d

services:
  coordinator:
    extends: {file: compose.tls.yaml, service: coordinator}
    ports: ["${NEUROND_PUBLISH:?set NEUROND_PUBLISH to the ADDRESS:PORT to open to other hosts}:50051"]

  node:
    extends: {file: compose.tls.yaml, service: node}
