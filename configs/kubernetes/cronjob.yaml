# Runs the MPIJob of mpijob.yaml every night; the report is its pod's log. An API server accepts it, and its role is
# enough for run-mpijob.sh there; it has not been run on a cluster.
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
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
    resourceNames: [fabric-probe]
    verbs: [get, delete]
  - apiGroups: [""]  # for the launcher's log
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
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
      activeDeadlineSeconds: 3600  # beyond the limits of run-mpijob.sh
      template:
        spec:
          serviceAccountName: fabric-probe
          restartPolicy: Never
          containers:
            - name: run
              image: registry.example.com/fabric-probe
              command: [/usr/share/fabric-probe/kubernetes/run-mpijob.sh, --replace, /job/mpijob.yaml]
              volumeMounts:
                - name: job
                  mountPath: /job
          volumes:
            - name: job
              configMap:
                name: fabric-probe
