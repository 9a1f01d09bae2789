# kubectl apply -k deploy, once the images and spark-defaults.conf are yours. See docs/history-server.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sparklog.yaml
configMapGenerator:
  - name: sparklog
    files:
      - spark-defaults.conf
images:
  - name: sparklog
    newName: registry.example.com/sparklog
  - name: oauth2-proxy
    newName: registry.example.com/oauth2-proxy
