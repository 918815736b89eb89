# Written by `make manifests`, from the chart and values.yaml.
---
# The REST API has no password here, and whoever reaches it has the workers' secrets.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lockstep
  labels:
    app.kubernetes.io/name: lockstep
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: lockstep
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: rest}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: lockstep
        - podSelector:
            matchLabels:
              lockstep-client: "true"
    - ports: [{port: metrics}]
      from:
        - namespaceSelector: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lockstep
  labels:
    app.kubernetes.io/name: lockstep
spec:
  maxUnavailable: 1
  # Or else an outage of Kafka, in which no worker is ready, would block every drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: lockstep
---
apiVersion: v1
kind: Service
metadata:
  name: lockstep
  labels:
    app.kubernetes.io/name: lockstep
spec:
  selector:
    app.kubernetes.io/name: lockstep
  ports:
    - {name: rest, port: 8083, targetPort: rest}
    - {name: metrics, port: 9404, targetPort: metrics}
---
# The workers keep nothing on disk. They are a StatefulSet because that starts a pod only once
# its predecessor has left, and so the newcomer is given its work at once.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lockstep
  labels:
    app.kubernetes.io/name: lockstep
spec:
  replicas: 3
  serviceName: lockstep
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: lockstep
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lockstep
      annotations:
        prometheus.io/path: /metrics
        prometheus.io/port: "9404"
        prometheus.io/scrape: "true"
    spec:
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: lockstep
      containers:
        - name: worker
          image: "lockstep:replaced-by-kustomize"
          imagePullPolicy: IfNotPresent
          args: [distributed, /etc/lockstep/worker.properties]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: rest, containerPort: 8083}
            - {name: metrics, containerPort: 9404}
          livenessProbe:
            failureThreshold: 6
            tcpSocket:
              port: rest
          readinessProbe:
            httpGet:
              path: /health
              port: rest
            periodSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 250m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: settings, mountPath: /etc/lockstep, readOnly: true}
            - {name: kafka, mountPath: /etc/secrets/kafka, readOnly: true}
            - {name: connectors, mountPath: /etc/secrets/connectors, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: lockstep}
        - name: kafka
          secret: {secretName: "lockstep-kafka", defaultMode: 0440}
        - name: connectors
          secret: {secretName: "lockstep-connectors", defaultMode: 0440, optional: true}
        # An audit sorts here, and Java's libraries unpack themselves.
        - name: tmp
          emptyDir: {}
