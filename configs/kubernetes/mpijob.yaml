# One probe, for Kubeflow's MPI Operator. An API server accepts it; it has not been run on a cluster.
# Set the image, the number of workers, the RDMA resource and your jobs' NCCL_IB_* settings, then:
#
#     ./run-mpijob.sh mpijob.yaml
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: fabric-probe  # fixed, so that jobs which never started cannot pile up
spec:
  slotsPerWorker: 1
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    backoffLimit: 0  # a fault is an answer, and a retry could hide it
    activeDeadlineSeconds: 2400  # of the launcher alone; run-mpijob.sh limits the wait for the workers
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
                - name: FABRIC_PROBE_HOST  # makes the report name nodes rather than pods
                  valueFrom:
                    fieldRef:
                      fieldPath: spec.nodeName
                # - {name: NCCL_IB_TC, value: "106"}
              command: [sh, -c]
              args:
                - ssh-keygen -A && exec /usr/share/fabric-probe/kubernetes/with-job-settings.sh /usr/sbin/sshd -De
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
