# One probe, for Kubeflow's MPI Operator. It has not been run on a Kubernetes cluster.
# Set the image, the number of workers and the RDMA resource; the report is the launcher's log.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  generateName: fabric-probe-
spec:
  slotsPerWorker: 1
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    backoffLimit: 0  # a fault is an answer, and a retry could hide it
    activeDeadlineSeconds: 2400
    cleanPodPolicy: Running
    ttlSecondsAfterFinished: 604800
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: launcher
              image: registry.example.com/fabric-probe
              command: [mpirun, --allow-run-as-root, --timeout, "2000", --bind-to, none]
              args: [fabric-probe, --per-link, --profile, nightly]
    Worker:
      replicas: 4
      restartPolicy: Never
      template:
        metadata:
          labels:
            app: fabric-probe-worker
        spec:
          affinity:
            podAntiAffinity:  # one worker a node
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      app: fabric-probe-worker
          containers:
            - name: worker
              image: registry.example.com/fabric-probe
              env:
                - name: NODE_NAME
                  valueFrom:
                    fieldRef:
                      fieldPath: spec.nodeName
              # Ranks start through sshd, which drops the container's environment. FABRIC_PROBE_HOST makes the report
              # name nodes rather than pods.
              command: [sh, -c]
              args:
                - ssh-keygen -A && exec /usr/sbin/sshd -De -o "SetEnv=FABRIC_PROBE_HOST=$NODE_NAME"
              readinessProbe:
                tcpSocket:
                  port: 22
              securityContext:
                capabilities:
                  add: [IPC_LOCK, SYS_CHROOT]  # to register memory, and for sshd
              resources:
                limits:
                  rdma/hca_shared_devices_a: 1  # as your RDMA device plugin names it
                  nvidia.com/gpu: 8  # leave out to probe host memory only
