# Adds TLS to compose.yaml; docs/operations.md shows how to make the two files that it needs.
#
#   export NEUROND_TLS_DIR=$PWD/tls
#   docker compose -f deploy/compose.yaml -f deploy/compose.tls.yaml up -d

x-tls: &tls
  environment:
    NEUROND_TLS_CERT: /tls/neurond.crt
    NEUROND_TLS_KEY: /tls/neurond.key
    NEUROND_TLS_CA: /tls/${NEUROND_TLS_AUTHORITY:-neurond.crt}
    # For the nodes' links and every container's health check.
    NEUROND_TLS_NAME: ${NEUROND_TLS_NAME:-localhost}
  volumes: ["${NEUROND_TLS_DIR:?set NEUROND_TLS_DIR to the folder of neurond.crt and neurond.key}:/tls:ro"]

services:
  coordinator: *tls
  node: *tls
