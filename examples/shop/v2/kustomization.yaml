# A good upgrade: a new storefront, a new key, and the end of the sale.
resources:
  - ../v1
images:
  - name: storefront
    newTag: "2.0"
replicas:
  - name: storefront
    count: 3
patches:
  - patch: |
      apiVersion: v1
      kind: Secret
      metadata:
        name: payments
      stringData:
        PAYMENT_KEY: example-key-two
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: opening-sale
      $patch: delete
