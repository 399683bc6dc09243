# A coordinator and three nodes; docs/operations.md explains the settings.
#
#   export NEUROND_TOKEN=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up -d --build --scale node=3

x-process: &process
  image: ${NEUROND_IMAGE:-neurond}
  restart: unless-stopped
  # A node takes up to 25 s to have its neurons moved, and 4 s more to stop.
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # A name with no value is passed on from your environment, if it is set there.
  environment:
    NEUROND_TOKEN: ${NEUROND_TOKEN:?set NEUROND_TOKEN to a long secret}
    NEUROND_READ_TOKEN:
    NEUROND_THREADS:
    NEUROND_NODE_TIMEOUT:
    NEUROND_PIN_WAIT:
    NEUROND_LOG_FORMAT:
    NEUROND_LOG_LEVEL:

services:
  coordinator:
    <<: *process
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: [BUILD_IMAGE, RUNTIME_IMAGE]
    command: [coordinator]
    volumes: ["data:/var/lib/neurond"]
    ports: ["127.0.0.1:${NEUROND_PORT:-50051}:50051"]

  node:
    <<: *process
    command: [node, --coordinator, "coordinator:50051"]
    depends_on: [coordinator]
    # Each node serves the API too, on a free port of the host.
    ports: ["127.0.0.1::50051"]
    deploy:
      replicas: 3

volumes:
  data:
