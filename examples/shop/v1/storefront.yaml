apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront
data:
  CURRENCY: EUR
  PAGE_SIZE: "20"
---
apiVersion: v1
kind: Secret
metadata:
  name: payments
stringData:
  PAYMENT_KEY: example-key-one
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  annotations:
    lockstep.dev/depends-on: Deployment/cart
spec:
  replicas: 2
  selector:
    matchLabels:
      app: storefront
  template:
    metadata:
      labels:
        app: storefront
    spec:
      containers:
        - name: storefront
          image: storefront:1.0
          envFrom:
            - configMapRef:
                name: storefront
            - secretRef:
                name: payments
          ports:
            - name: http
              containerPort: 8080
---
apiVersion: v1
kind: Service
metadata:
  name: storefront
spec:
  selector:
    app: storefront
  ports:
    - port: 80
      targetPort: http
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: opening-sale
data:
  banner: Ten percent off, this week only
