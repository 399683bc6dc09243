# Makes every process serve and expect TLS, from the Secret `neurond-tls`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: StatefulSet|Deployment, name: neurond-.*}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        template:
          spec:
            containers:
              - name: neurond
                env:
                  - {name: NEUROND_TLS_CERT, value: /tls/tls.crt}
                  - {name: NEUROND_TLS_KEY, value: /tls/tls.key}
                  # For the nodes' links and for the probes.
                  - {name: NEUROND_TLS_CA, value: /tls/ca.crt}
                  - {name: NEUROND_TLS_NAME, value: neurond}
                volumeMounts:
                  - {name: tls, mountPath: /tls, readOnly: true}
            volumes:
              - name: tls
                # 0440: the pod's fsGroup may read the key.
                secret: {secretName: neurond-tls, defaultMode: 288}
