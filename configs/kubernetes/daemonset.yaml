# Checks every GPU node once a minute, without traffic, and leaves metrics for node_exporter's textfile collector.
# An API server accepts it; it has not been run on a cluster. Set the image, the node selector and the metrics folder.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fabric-probe-local
spec:
  selector:
    matchLabels:
      app: fabric-probe-local
  template:
    metadata:
      labels:
        app: fabric-probe-local
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - operator: Exists  # a cordoned or tainted node is the one to watch
      hostNetwork: true  # for the rails' interfaces; it asks for no RDMA device and no GPU, so jobs keep them all
      automountServiceAccountToken: false
      containers:
        - name: local
          image: registry.example.com/fabric-probe
          env:
            - name: FABRIC_PROBE_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          # The log gets the report when the exit code changes. A fault must not restart the pod.
          command:
            - sh
            - -c
            - |
              trap 'exit 0' TERM
              while :; do
                report=$(timeout 30 "$@" 2>&1)
                code=$?
                [ "$code" = "${last_code-}" ] || printf '%s\n' "$report"
                last_code=$code
                sleep 60 &
                wait
              done
            - check
          # Add --expect-ports, or a missing adapter is not seen.
          args: [fabric-probe, local, --state, /state, --metrics, /metrics/fabric-probe-local.prom]
          securityContext:
            runAsUser: 0  # to write to the node's two folders
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [DAC_OVERRIDE]  # the metrics folder is usually node_exporter's own
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          volumeMounts:
            - name: state
              mountPath: /state
            - name: metrics
              mountPath: /metrics
      volumes:
        - name: state
          hostPath:
            path: /var/lib/fabric-probe/local
            type: DirectoryOrCreate
        - name: metrics
          hostPath:
            path: /var/lib/prometheus/node-exporter
            type: DirectoryOrCreate
