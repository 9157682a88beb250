# Three cepd on a NATS cluster that is reached as `nats`. Put your own image in, and create the secret first:
#   kubectl create secret generic cepd --from-literal=CEPD_TOKEN=... --from-literal=NATS_TOKEN=...
# Rules are sent with `cepd apply`, and are kept in NATS.
apiVersion: v1
kind: ConfigMap
metadata: {name: cepd}
data:
  cepd.yaml: |
    cluster: cepd
    nats: {url: "nats://nats:4222", token: "${NATS_TOKEN}", replicas: 3}
    sources:
      - name: payments
        subjects: [payments.*]
        create: true
        partitions: {count: 12, token: 2, by: card}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cepd}
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: cepd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cepd}
    spec:
      # A pod that is stopped hands its units over with a last checkpoint.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # Kubernetes would set variables that start with CEPD_ for the service below.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: cepd}
      containers:
        - name: cepd
          image: cepd:local
          args: [serve, --config, /etc/cepd/cepd.yaml]
          envFrom: [{secretRef: {name: cepd}}]
          ports: [{name: http, containerPort: 8080}]
          # The API answers once the state has been recovered, which takes longer the larger it is.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          # Requests keep coming for a moment after a pod has left the service. The image has no sleep command to run.
          lifecycle: {preStop: {sleep: {seconds: 10}}}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/cepd, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: cepd}}
        # A cluster's checkpoints are also in NATS, so a pod needs no disk that outlasts it.
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: cepd}
spec:
  selector: {app.kubernetes.io/name: cepd}
  ports: [{name: http, port: 8080, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cepd}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: cepd}
