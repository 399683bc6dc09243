apiVersion: v1
kind: Service
metadata:
  name: neurond
spec:
  selector: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: coordinator}
  ports:
    - {name: api, port: 50051, targetPort: api}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  # It has no rights. It is there to be given a cloud role, for the checkpoint store.
  name: neurond-coordinator
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: neurond-coordinator
spec:
  # A second one would be another cluster behind the same Service.
  replicas: 1
  serviceName: neurond
  selector:
    matchLabels: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: coordinator}
    spec:
      serviceAccountName: neurond-coordinator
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
            - coordinator
            - --listen=0.0.0.0:50051
            - --data-dir=/var/lib/neurond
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
          envFrom:
            # NEUROND_CHECKPOINT_STORE and the AWS_* variables.
            - secretRef: {name: neurond-s3, optional: true}
          volumeMounts:
            - {name: data, mountPath: /var/lib/neurond}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          # The kubelet's own gRPC probe cannot speak TLS. Opening a large folder gets 10 minutes.
          startupProbe:
            exec: {command: [/usr/local/bin/neurond, health]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            exec: {command: [/usr/local/bin/neurond, health]}
            periodSeconds: 10
            timeoutSeconds: 10
          # Slow to act, since a restart stops the whole cluster.
          livenessProbe:
            exec: {command: [/usr/local/bin/neurond, health]}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
