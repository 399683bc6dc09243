apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: neurond-ingress
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: neurond}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: api
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: node}
        # Clients and Prometheus: a labelled pod here, or any pod of a labelled namespace.
        - podSelector:
            matchLabels: {neurond/client: "true"}
        - namespaceSelector:
            matchLabels: {neurond/client: "true"}
---
# The coordinator has no such policy, since only you know the address of its checkpoint store.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: neurond-node-egress
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: node}
  policyTypes: [Egress]
  egress:
    - ports:
        - port: 50051
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: neurond, app.kubernetes.io/component: coordinator}
    # To any address, since clusters differ in where their DNS runs.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
