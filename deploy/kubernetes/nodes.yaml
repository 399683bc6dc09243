apiVersion: apps/v1
kind: Deployment
metadata:
  name: neurond-node
spec:
  replicas: 3
  strategy:
    # A new node joins before an old one drains, so that the neurons have somewhere to go.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: node}
  template:
    metadata:
      labels: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: node}
    spec:
      # SIGTERM starts the drain. This covers --drain-timeout and the 4 s that a stop takes.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      # They would put NEUROND_PORT and the like among the program's own variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: neurond
          image: neurond
          args:
            - node
            - --coordinator=neurond:50051
            - --listen=0.0.0.0:50051
            - --drain-timeout=50
            - --log-format=json
          ports:
            - {name: api, containerPort: 50051}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - name: NEUROND_TOKEN
              valueFrom:
                secretKeyRef: {name: neurond, key: token}
            - name: NEUROND_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: neurond, key: read-token, optional: true}
            - name: NEUROND_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NEUROND_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu, divisor: "1"}
          # Whole cores, all reserved: a throttled thread holds up every shard that waits for it.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          # Ready means joined. The kubelet's own gRPC probe cannot speak TLS.
          readinessProbe:
            exec: {command: [/usr/local/bin/neurond, health]}
            periodSeconds: 5
            timeoutSeconds: 10
          # Not the health check: a node without its coordinator keeps dialling, and needs no restart.
          livenessProbe:
            tcpSocket: {port: api}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: neurond-node
spec:
  maxUnavailable: 1
  # A node that has not joined holds no neurons.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: node}
