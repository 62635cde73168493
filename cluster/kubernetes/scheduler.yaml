apiVersion: apps/v1
kind: Deployment
metadata:
  name: dasksub-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: dasksub, role: scheduler}
  template:
    metadata:
      labels: {app: dasksub, role: scheduler}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      volumes:
        - {name: tls, secret: {secretName: dasksub-tls, defaultMode: 0440}}
      containers:
        - name: scheduler
          image: dasksub:0.1.0
          command:
            - dask
            - scheduler
            - --host=$(POD_IP)
            - --port=8786
            - --protocol=tls
            - --dashboard-address=127.0.0.1:8787  # reached with kubectl port-forward
            - --tls-ca-file=/tls/tls.crt
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --preload=dasksub.execution.tls
            - --preload=dasksub.execution.private_pages  # the run's log has their secret
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          resources:
            requests: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: dasksub-scheduler
spec:
  selector: {app: dasksub, role: scheduler}
  ports:
    - {name: dask, port: 8786}
