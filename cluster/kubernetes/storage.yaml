# Holds the sweep file, the results and, unless they are on S3, the datasets. Only the client mounts
# it, and sends the workers what they need. Under ReadWriteMany, most drivers would skip fsGroup.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dasksub-work
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
