# Two history servers behind oauth2-proxy. They share nothing but the logs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sparklog # give it read access to the logs, and delete access if the cleaner is on
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sparklog
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: sparklog}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sparklog}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "18080"
    spec:
      serviceAccountName: sparklog
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 185
        fsGroup: 185
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sparklog
          image: sparklog
          # Beyond loopback it answers only probes and scrapes: all else must come from the proxy.
          args: [serve, --listen, "0.0.0.0:18080", --store, /store, --properties-file, /etc/sparklog/spark-defaults.conf]
          env:
            - {name: GOMEMLIMIT, value: 1800MiB}
          ports:
            - {name: metrics, containerPort: 18080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service has stopped sending requests
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/sparklog, readOnly: true}
            - {name: store, mountPath: /store}
        - name: proxy
          image: oauth2-proxy
          args: ["--http-address=0.0.0.0:4180", "--upstream=http://127.0.0.1:18080", --provider=oidc, --pass-user-headers=true]
          envFrom:
            # OAUTH2_PROXY_OIDC_ISSUER_URL, _CLIENT_ID, _CLIENT_SECRET, _COOKIE_SECRET and _EMAIL_DOMAINS
            - secretRef: {name: sparklog-oauth2-proxy}
          ports:
            - {name: http, containerPort: 4180}
          readinessProbe:
            httpGet: {path: /ping, port: http}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: settings
          configMap: {name: sparklog}
        - name: store # all of it is rebuilt from the logs
          emptyDir: {sizeLimit: 12Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: sparklog
spec:
  selector: {app.kubernetes.io/name: sparklog}
  ports:
    - {name: http, port: 80, targetPort: http}
