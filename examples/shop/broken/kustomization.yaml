# A bad upgrade. In the sandbox, an image with "broken" in its name fails to pull.
resources:
  - ../v2
images:
  - name: storefront
    newTag: 3.0-broken
configMapGenerator:
  - name: recommendations
    literals:
      - MODEL=bestsellers
    options:
      disableNameSuffixHash: true
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: storefront
      data:
        CURRENCY: USD
  - patch: |
      apiVersion: v1
      kind: Service
      metadata:
        name: cart
      $patch: delete
