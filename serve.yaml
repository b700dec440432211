# Hosts a model with `serve deploy serve.yaml`. See docs/how-to/serving.md, and deploy/rayservice.yaml for KubeRay.
# Every node needs the ensemble-search package. To require a token, set ENSEMBLE_SEARCH_TOKEN where Ray's head starts.

proxy_location: EveryNode

http_options:
  # Set a token first, then change this to 0.0.0.0 to take requests from other machines.
  host: 127.0.0.1
  port: 8000
  request_timeout_s: 60

# Has the proxy pass requests on in bundles, accept every client in a flood, and close idle connections.
controller_options:
  runtime_env:
    env_vars:
      RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: serve_app.launch.hooks.prepare_proxy
      RAY_USE_UVLOOP: "0"

logging_config:
  enable_access_log: false

applications:
  - name: ensemble-search
    route_prefix: /
    import_path: serve_app.deployment:build
    args:
      # A model folder or a run, on the head or at a URI. Replicas get it through Ray.
      # A run on the head is followed through `promote` and `rollback`. To swap any other model, deploy again.
      model: /models/intents
      replicas: 1
      # Keeps messages and answers in the run. The other flags for the log, the fallback and CORS go here too.
      # log: true
      # What each replica reserves. A swap needs room for twice the replicas.
      # cpus: 2
      # gpus: 0.5
