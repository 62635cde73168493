# Scale it at any time:  kubectl scale deployment dasksub-workers --replicas 64
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dasksub-workers
spec:
  replicas: 8
  selector:
    matchLabels: {app: dasksub, role: worker}
  template:
    metadata:
      labels: {app: dasksub, role: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      volumes:
        - {name: tls, secret: {secretName: dasksub-tls, defaultMode: 0440}}
        - {name: scratch, emptyDir: {}}  # copies of datasets, and shared files
      containers:
        - name: worker
          image: dasksub:0.1.0
          command:
            - dask
            - worker
            - tls://dasksub-scheduler:8786
            - --host=$(POD_IP)
            - --nthreads=1
            - --memory-limit=3.5GiB
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
            - --local-directory=/tmp
            - --tls-ca-file=/tls/tls.crt
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --preload-nanny=dasksub.execution.tls
            - --preload=dasksub.execution.private_pages
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE, value: "False"}
          envFrom:
            - secretRef: {name: dasksub-s3, optional: true}  # AWS_ACCESS_KEY_ID and the like
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: scratch, mountPath: /tmp}
