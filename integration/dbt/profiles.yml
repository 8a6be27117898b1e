lake:
  target: local
  outputs:
    local:
      type: spark
      method: session
      host: 127.0.0.1
      schema: "{{ var('namespace') }}"
      threads: 1
