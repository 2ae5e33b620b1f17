apiVersion: v1
kind: Service
metadata:
  name: flavorguard
  namespace: flavorguard-system
spec:
  selector:
    app.kubernetes.io/name: flavorguard
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: ops
      port: 8080
      targetPort: ops
