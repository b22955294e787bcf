# An upgrade that works only in a cluster that has the Secret of ../search-key.
resources:
  - ../v2
images:
  - name: storefront
    newTag: "3.0"
configMapGenerator:
  - name: search
    literals:
      - INDEX=products
    options:
      disableNameSuffixHash: true
patches:
  - target:
      kind: Deployment
      name: storefront
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value: {configMapRef: {name: search}}
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value: {secretRef: {name: search-key}}
