# Makes the coordinator of compose.yaml keep its named checkpoints in a bucket.
#
#   export NEUROND_CHECKPOINT_STORE=s3://BUCKET/PREFIX AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...
#   docker compose -f deploy/compose.yaml -f deploy/compose.s3.yaml up -d

services:
  coordinator:
    environment:
      NEUROND_CHECKPOINT_STORE: ${NEUROND_CHECKPOINT_STORE:?set NEUROND_CHECKPOINT_STORE to s3://BUCKET/PREFIX}
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AWS_REGION:
      AWS_ENDPOINT_URL:
      AWS_ALLOW_HTTP:
      AWS_CONDITIONAL_PUT:
