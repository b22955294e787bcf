resources:
  - cart.yaml
  - storefront.yaml
