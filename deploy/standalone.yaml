# A model on plain Kubernetes, without Ray, at ensemble-search:8000. See docs/how-to/cluster.md.
# Fill in PREDICT_IMAGE, which deploy/Dockerfile builds with `--target predict`, and BUCKET.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ensemble-search
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: ensemble-search-standalone}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would fill each pod with variables named ENSEMBLE_SEARCH_*.
      enableServiceLinks: false
      containers:
        - name: server
          image: PREDICT_IMAGE
          # Each pod swaps in any new model that arrives there.
          command: [ensemble-search, serve, "s3://BUCKET/run", --standalone, --host, 0.0.0.0, --port, "8000"]
          env:
            # The server sees all of its node's cores, so it is told its limit.
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
            - name: ENSEMBLE_SEARCH_TOKEN
              valueFrom:
                secretKeyRef: {name: ensemble-search-token, key: token}
          # This holds AWS_REGION and, unless the pod has a role, the store's keys.
          envFrom:
            - secretRef: {name: ensemble-search-store, optional: true}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: &health {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe: {httpGet: *health, timeoutSeconds: 5}
          livenessProbe: {httpGet: *health, timeoutSeconds: 5, failureThreshold: 6}
          lifecycle:
            # Requests still arrive until every node has heard that the pod is ending.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: downloads, mountPath: /tmp}
      volumes:
        - {name: downloads, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: ensemble-search
spec:
  selector: {app.kubernetes.io/name: ensemble-search-standalone}
  ports:
    - {name: http, port: 8000, targetPort: http}
