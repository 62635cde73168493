# A pod that is evicted, or that loses its scheduler, is started again and resumes.
apiVersion: batch/v1
kind: Job
metadata:
  name: dasksub-run
spec:
  backoffLimit: 6
  podFailurePolicy:
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
      # Bad input stays bad, however often it is tried.
      - {action: FailJob, onExitCodes: {containerName: client, operator: In, values: [2]}}
  template:
    metadata:
      labels: {app: dasksub, role: client}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      volumes:
        - {name: tls, secret: {secretName: dasksub-tls, defaultMode: 0440}}
        - {name: work, persistentVolumeClaim: {claimName: dasksub-work}}
      containers:
        - name: client
          image: dasksub:0.1.0
          command:
            - dasksub
            - run
            - /study/sweep.toml
            - --scheduler=tls://dasksub-scheduler:8786
            - --tls-ca-file=/tls/tls.crt
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
          env:
            - {name: DASKSUB_CACHE, value: /study/cache}  # catalogue sets outlast the pod
            # The scheduler's pod may start later, and one that cannot be joined is bad input.
            - {name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 10min}
          envFrom:
            - secretRef: {name: dasksub-s3, optional: true}  # AWS_ACCESS_KEY_ID and the like
          resources:
            requests: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: work, mountPath: /study}
