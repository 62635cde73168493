# Holds the sweep file, the results and, unless they are on S3, the datasets.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dasksub-work
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
