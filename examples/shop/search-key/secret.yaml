# What v3 needs. It is a release of its own, so a cluster can be without it.
apiVersion: v1
kind: Secret
metadata:
  name: search-key
stringData:
  SEARCH_KEY: example-key-three
