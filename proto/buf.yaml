version: v2
lint:
  use: [STANDARD, COMMENTS]
  except:
    # Calls return their resource, and Session carries the same Command as Apply and network files.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
