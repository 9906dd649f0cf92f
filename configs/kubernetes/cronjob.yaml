# Creates the MPIJob of mpijob.yaml every night. It has not been run on a Kubernetes cluster.
#
#     kubectl create configmap fabric-probe --from-file mpijob.yaml
#     kubectl apply --filename cronjob.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fabric-probe
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fabric-probe
rules:
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fabric-probe
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fabric-probe
subjects:
  - kind: ServiceAccount
    name: fabric-probe
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fabric-probe-nightly
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600  # a night that was missed must not load the fabric by day
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 300
      template:
        spec:
          serviceAccountName: fabric-probe
          restartPolicy: Never
          containers:
            - name: create
              image: registry.k8s.io/kubectl:v1.30.0  # match your cluster's version
              command: [kubectl, create, --filename, /job/mpijob.yaml]
              volumeMounts:
                - name: job
                  mountPath: /job
          volumes:
            - name: job
              configMap:
                name: fabric-probe
