apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: carts
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
spec:
  selector:
    matchLabels:
      app: cart
  template:
    metadata:
      labels:
        app: cart
    spec:
      containers:
        - name: cart
          image: cart:1.0
          volumeMounts:
            - name: carts
              mountPath: /var/lib/carts
      volumes:
        - name: carts
          persistentVolumeClaim:
            claimName: carts
---
apiVersion: v1
kind: Service
metadata:
  name: cart
spec:
  selector:
    app: cart
  ports:
    - port: 7070
