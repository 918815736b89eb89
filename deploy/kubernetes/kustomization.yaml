# Three workers: `kubectl apply -k deploy/kubernetes`. docs/kubernetes.md says what to do first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [workers.yaml]

# Its name gets a digest of its content, so a change of the settings restarts the workers one by one.
configMapGenerator:
  - name: lockstep
    files: [worker.properties]

images:
  - name: lockstep
    newName: registry.example.com/lockstep
    newTag: 0.1.0
