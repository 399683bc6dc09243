# A node on another host. It dials its coordinator over TLS, and opens no port.
#
#   export NEUROND_TOKEN=... NEUROND_COORDINATOR=hub:50052 NEUROND_TLS_CA=$PWD/neurond.crt
#   docker compose -f deploy/compose.remote-node.yaml -p neurond-node up -d --build

services:
  node:
    image: ${NEUROND_IMAGE:-neurond}
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: [BUILD_IMAGE, RUNTIME_IMAGE]
    command:
      - node
      - --coordinator=${NEUROND_COORDINATOR:?set NEUROND_COORDINATOR to the HOST:PORT to join}
      # As flags, since the variables would make the health check expect TLS of this node too.
      - --tls-ca=/tls/authority.crt
      - --tls-name=${NEUROND_TLS_NAME:-}
      # Only the health check calls it.
      - --listen=127.0.0.1:50051
    volumes:
      - type: bind
        source: ${NEUROND_TLS_CA:?set NEUROND_TLS_CA to the full path of the certificate to trust}
        target: /tls/authority.crt
        read_only: true
    restart: unless-stopped
    # A node takes up to 25 s to have its neurons moved, and 4 s more to stop.
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # A name with no value is passed on from your environment, if it is set there.
    environment:
      NEUROND_TOKEN: ${NEUROND_TOKEN:?set NEUROND_TOKEN to the secret of the cluster}
      NEUROND_NAME:
      NEUROND_THREADS:
      NEUROND_NODE_TIMEOUT:
      NEUROND_LOG_FORMAT:
      NEUROND_LOG_LEVEL:
