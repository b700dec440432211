# A model on Ray Serve under KubeRay, at ensemble-search-serve-svc:8000. See docs/how-to/cluster.md.
# Fill in RAY_IMAGE, which deploy/Dockerfile builds with `--target ray`, and BUCKET.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: ensemble-search
spec:
  serveConfigV2: |
    proxy_location: EveryNode
    http_options: {host: 0.0.0.0, port: 8000, request_timeout_s: 60}
    # Has the proxy pass requests on in bundles, accept every client in a flood, and close idle connections.
    controller_options:
      runtime_env:
        env_vars:
          RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: serve_app.launch.hooks.prepare_proxy
          RAY_USE_UVLOOP: "0"
    logging_config: {enable_access_log: false}
    applications:
      - name: ensemble-search
        route_prefix: /
        import_path: serve_app.deployment:build
        args:
          # To swap models, apply this file with another URI.
          model: s3://BUCKET/run
          replicas: 2
          # For each replica. To serve on GPUs, write 0.5 and give the workers an nvidia.com/gpu.
          cpus: 2
          gpus: 0
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      # With no CPUs to offer, the head gets no replica.
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: ray
              image: RAY_IMAGE
              env:
                - name: ENSEMBLE_SEARCH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: ensemble-search-token, key: token}
              # Only the head talks to the store. This holds AWS_REGION and, unless the pod has a role, the keys.
              envFrom:
                - secretRef: {name: ensemble-search-store, optional: true}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: replicas
        replicas: 2
        minReplicas: 1
        # Twice what the replicas need, since a new model starts beside the old one.
        maxReplicas: 4
        template:
          spec:
            containers:
              - name: ray
                image: RAY_IMAGE
                resources:
                  limits: {cpu: "2", memory: 6Gi}
